// The boundary between hone and its oneDNN module.
//
// oneDNN may need a newer C++ library than the one that the process has, and the module is then loaded in a link-map
// namespace of its own. So only plain data crosses here: no exceptions, no containers, and no memory that the other
// frees.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace hone::impl::onednn {

enum class Kind { fprop, dgrad, wgrad, matmul };
enum class Element { f32, f16, bf16, s8, u8, s32 };
// oneDNN's eltwise algorithms, by its own names.
enum class Eltwise { none, relu, clip, swish, gelu_erf, gelu_tanh, logistic, tanh, hardsigmoid, hardswish };

struct PostOp {
  Eltwise algorithm;
  float alpha = 0, beta = 0;
};

constexpr int kMostDims = 6;

// In oneDNN's order of dimensions.
struct Operand {
  Element element;
  int rank;
  std::array<int64_t, kMostDims> sizes, strides;
};

struct Request {
  Kind kind;
  Operand a, b, d;
  std::array<int64_t, 3> stride, dilation, pad, pad_end;
  float alpha, beta;
  bool bias, const_b;
  PostOp post_op;
  // oneDNN's clamps turn NaN into 0. If this has a rank, it lists D's runs in memory, and the module clamps them
  // itself.
  Operand clamped;
  std::array<int32_t, 2> bounds;  // Of that clamp, as the bits of D's type.
  bool blocked;                   // Whether activations are reordered to and from the layout that oneDNN prefers.
  bool resident;                  // Whether all three operands come packed, so that a run reorders nothing.
  int threads;
};

struct Arguments {
  void *a, *b, *c, *d, *bias, *workspace;
};

enum class Role { a, b, d };

struct Sizes {
  size_t workspace;
  std::array<size_t, 3> packed;  // By role.
};

using Message = std::array<char, 256>;

// Functions that can fail return false or null, and say why in the message.
struct Module {
  const char* (*version)();
  void* (*create)(const Request&, Sizes&, Message&);
  void (*destroy)(void* primitive);
  bool (*pack)(const void* primitive, Role, const void* given, void* packed, Message&);
  bool (*run)(const void* primitive, const Arguments&, Message&);
  void (*wake_threads)(int threads);
};

// The module exports a Module with this name.
constexpr const char* kModuleSymbol = "hone_onednn_module_4";

}  // namespace hone::impl::onednn
