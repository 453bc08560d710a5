// A problem as the library holds it: checked, with every default filled in.
#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <cstdint>
#include <optional>
#include <string>

#include "graph/types.h"
#include "hone/problem.hpp"

namespace hone::impl {

enum class Operation { conv, gemm };

// Convolutions of lower rank have leading axes of size 1.
constexpr int kAxes = 3;
using Spatial = std::array<int64_t, kAxes>;
constexpr int64_t volume(const Spatial& sizes) { return sizes[0] * sizes[1] * sizes[2]; }

struct ConvShape {
  Direction dir = Direction::fprop;
  int rank = 0;
  int64_t n = 1, c = 0, k = 0, groups = 1;
  Spatial in{1, 1, 1}, filter{1, 1, 1}, stride{1, 1, 1}, dilation{1, 1, 1}, pad{}, pad_end{};
  bool flip = false;
  Layout layout = Layout::nhwc;

  Spatial out() const;
  // The input positions that one output spans on an axis.
  int64_t reach(int axis) const { return dilation[axis] * (filter[axis] - 1) + 1; }
  // Whether some padding is negative.
  bool crops() const { return std::ranges::min(pad) < 0 || std::ranges::min(pad_end) < 0; }
};

constexpr int64_t kLargestAlign = 256;
constexpr int64_t kDense = -1;  // A leading dimension or batch stride that leaves no gap.

struct GemmShape {
  int64_t batch = 1, m = 0, n = 0, k = 0;
  Order a = Order::row, b = Order::row, d = Order::row;
  int64_t stride_a = kDense, stride_b = kDense, stride_d = kDense;
};

// The sizes that may be given at run time: the batch, then the axes of an image. A product's `m` is the last axis.
using RuntimeSizes = std::array<int64_t, 1 + kAxes>;

struct Problem {
  Operation op = Operation::conv;
  ConvShape conv;
  GemmShape gemm;
  int64_t lda = kDense, ldb = kDense, ldd = kDense;
  int64_t align = 0;  // 0 leaves it to the device.
  Type type_a = Type::f32, type_b = Type::f32, type_d = Type::f32, acc = Type::f32;
  int64_t zero_a = 0, zero_b = 0, zero_d = 0;
  double out_scale = 1;
  std::complex<double> alpha = 1, beta = 0;
  bool bias = false, scale = false;
  Activation act = Activation::none;
  bool pre_act = false, reduce = false;
  bool const_b = false;
  // Set if some sizes are ranges. The shape then holds their upper ends. Engines see no such problem: see ranges.h.
  std::optional<RuntimeSizes> least;
  std::string name;
  int64_t count = 1;

  bool is_conv() const { return op == Operation::conv; }
  bool is_wgrad() const { return is_conv() && conv.dir == Direction::wgrad; }
  int parts() const { return info(type_a).parts; }
  bool has_zero_points() const { return zero_a != 0 || zero_b != 0; }
  // The parts of the epilogue. Back ends ask these, so that one which is added reaches them all.
  bool has_side_outputs() const { return pre_act || reduce; }
  bool changes_sums() const { return alpha != 1.0 || has_steps_after_alpha(); }
  bool has_steps_after_alpha() const {
    return beta != 0.0 || bias || scale || act != Activation::none || out_scale != 1 || zero_d != 0;
  }
  // The length of bias, scale and the reduced sums.
  int64_t channels() const;
  // The most products that are summed for one element of D.
  int64_t terms() const;
  // Twice the real multiply-adds of the textbook method.
  double flops() const;
};

// With neither side outputs nor anything that changes its sums.
Problem without_epilogue(Problem problem);

Type default_out(Type a, Type b);
Type default_acc(Type a, Type b);

// Throws Status::invalid, naming the keys, if the problem has no meaning or its sizes overflow.
// Strides that were given but leave no gap become kDense, so that equal problems compare equal.
void validate(Problem& problem);

}  // namespace hone::impl
