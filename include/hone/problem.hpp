// What to compute: Z = alpha * scale * op(A, B) + beta * C + bias, and D = act(Z).
// Each field is the key of the same name in problem text; docs/problems.md gives the meanings.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hone/error.hpp"

namespace hone {

// The numbers by which tensors are bound.
namespace uid {
inline constexpr int64_t a = 1, b = 2, c = 3, d = 4, bias = 5, pre_act = 6, reduced = 7, scale = 8;
// Attention has its queries in A, its keys in B and its result in D, and these two more.
inline constexpr int64_t value = 9, mask = 10;
// A product whose weights are quantised in groups has a scale for each group, and perhaps an offset.
inline constexpr int64_t group_scale = 11, group_offset = 12;
}  // namespace uid

enum class Direction { fprop, dgrad, wgrad };
enum class Layout { nhwc, nchw, nc32hw32, nc64hw64 };
enum class Order { row, col };
enum class Activation {
  none,
  relu,
  relu6,
  silu,
  gelu,
  sigmoid,
  tanh,
  hard_sigmoid,
  hard_swish,
  leaky_relu,
  clip,
  gelu_tanh
};
// Only graphs have the last two.
enum class DataType {
  f64,
  f32,
  tf32,
  f16,
  bf16,
  s8,
  u8,
  s4,
  u4,
  s32,
  cf64,
  cf32,
  ctf32,
  cf16,
  cbf16,
  qf32,
  s64,
  boolean
};

// One number for each spatial axis, outermost first, or one number for all of them.
using Extents = std::vector<int64_t>;

struct FurtherAct {
  Activation act = Activation::none;
  std::vector<double> parameters = {};  // Empty for the defaults.
};

struct Epilogue {
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
  bool bias = false;
  bool scale = false;
  Activation act = Activation::none;
  bool pre_act = false;
  bool reduce = false;
  std::vector<double> act_parameters = {};    // As {-2, 2} for act=clip:-2:2. Empty for the defaults.
  std::vector<FurtherAct> further_acts = {};  // Up to three, applied in order after `act`, as in act=relu,tanh.
};

struct Types {
  DataType a = DataType::f32;
  std::optional<DataType> b = {};  // The type of A if absent.
  std::optional<DataType> out = {};
  std::optional<DataType> acc = {};
  int64_t zero_a = 0;
  int64_t zero_b = 0;
  int64_t zero_d = 0;
  double out_scale = 1;
  std::optional<int64_t> zero_inner = {};  // If set, the sums are quantised once before C is added.
  int64_t zero_c = 0;
};

struct Storage {
  std::optional<int64_t> lda = {};
  std::optional<int64_t> ldb = {};
  std::optional<int64_t> ldd = {};
  std::optional<int64_t> align = {};
};

struct Conv {
  Direction dir = Direction::fprop;
  int64_t n = 1;
  int64_t c = 0;
  int64_t k = 0;
  Extents in = {};
  Extents filter = {1};
  Extents stride = {1};
  Extents dilation = {1};
  Extents pad = {0};
  Extents pad_end = {};  // `pad` if empty.
  int64_t groups = 1;
  bool flip = false;
  Layout layout = Layout::nhwc;
  Epilogue epilogue = {};
  Types types = {};
  Storage storage = {};
  bool const_b = false;
};

struct Gemm {
  int64_t batch = 1;
  int64_t m = -1;  // Needed; 0 is a valid, empty product.
  int64_t n = 0;
  int64_t k = 0;
  Order a = Order::row;
  Order b = Order::row;
  Order d = Order::row;
  std::optional<int64_t> stride_a = {};
  std::optional<int64_t> stride_b = {};
  std::optional<int64_t> stride_d = {};
  Epilogue epilogue = {};
  Types types = {};
  Storage storage = {};
  bool const_b = false;
  int64_t group = 0;    // If set, each run of this many integers down a column of B has a scale.
  bool offset = false;  // Whether it has an offset too.
};

// A valid problem. Every constructor throws Status::invalid, naming the key at fault, for one that is not.
// Its text may have ranges, as in "gemm m=1..512 n=768 k=768"; bytes(), conv() and gemm() then give the upper ends.
class HONE_EXPORT Problem {
 public:
  Problem(const Conv& conv);
  Problem(const Gemm& gemm);
  Problem(std::string_view text);
  Problem(const char* text) : Problem(std::string_view(text != nullptr ? text : "")) {}
  Problem(const std::string& text) : Problem(std::string_view(text)) {}

  // The canonical text: equal problems have equal texts.
  const std::string& text() const { return text_; }
  // The bytes from a tensor's first element to its last; 0 for one that the problem does not use.
  size_t bytes(int64_t uid) const;

  // Its fields, if it is of that kind. The types are all set, and each of a convolution's extents has the full rank.
  std::optional<Conv> conv() const;
  std::optional<Gemm> gemm() const;

  bool operator==(const Problem&) const = default;

 private:
  std::string text_;
};

}  // namespace hone
