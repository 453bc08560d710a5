// A problem as the library holds it: checked, with every default filled in.
#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <optional>
#include <string>

#include "graph/pointwise.h"
#include "graph/types.h"
#include "hone/problem.hpp"
#include "ops/attention/attributes.h"
#include "ops/axes.h"
#include "ops/conv/attributes.h"
#include "ops/matmul/attributes.h"

namespace hone::impl {

// Each has a folder, and an OperationDefinition (ops/operation.h).
enum class Operation { conv, gemm, attention };

constexpr int64_t kLargestAlign = 256;

struct Problem {
  Operation op = Operation::conv;
  ConvShape conv;
  GemmShape gemm;
  AttentionShape attention;
  int64_t lda = kDense, ldb = kDense, ldd = kDense;
  int64_t align = 0;  // 0 leaves it to the device.
  Type type_a = Type::f32, type_b = Type::f32, type_d = Type::f32, acc = Type::f32;
  int64_t zero_a = 0, zero_b = 0, zero_d = 0;
  // If set, the scaled sums and the bias are rounded and saturated as a D with this zero point would be, before alpha
  // and C. Only then has C a zero point of its own.
  std::optional<int64_t> zero_inner;
  int64_t zero_c = 0;
  double out_scale = 1;
  std::complex<double> alpha = 1, beta = 0;
  bool bias = false, scale = false;
  PointwiseChain act;
  bool pre_act = false, reduce = false;
  bool const_b = false;
  // Set if some sizes are ranges. The shape then holds their upper ends. Engines see no such problem: see ranges.h.
  std::optional<RuntimeSizes> least;
  // The ranges that have no upper end. The shape holds a modest size in its place.
  std::array<bool, 1 + kAxes> open{};
  std::string name;
  int64_t count = 1;

  // For engines, which say what they match. Other code goes through definition_of().
  bool is_conv() const { return op == Operation::conv; }
  bool is_gemm() const { return op == Operation::gemm; }
  bool is_attention() const { return op == Operation::attention; }
  // Whether its definition is a ProductDefinition: D is sums of products of A and B, which the epilogue finishes.
  bool is_product() const;
  bool has_grouped_weights() const { return is_gemm() && gemm.group > 0; }
  // Whether it is a product of the elements of A and B themselves, less any zero points, and is rounded only once.
  bool is_plain_product() const { return is_product() && !has_grouped_weights() && !zero_inner; }
  bool is_wgrad() const { return is_conv() && conv.dir == Direction::wgrad; }
  int parts() const { return info(type_a).parts; }
  bool has_zero_points() const { return zero_a != 0 || zero_b != 0; }
  // The parts of the epilogue. Back ends ask these and not the fields, so that none overlooks a new part.
  bool has_side_outputs() const { return pre_act || reduce; }
  bool changes_sums() const { return alpha != 1.0 || has_steps_after_alpha(); }
  bool has_steps_after_alpha() const {
    return beta != 0.0 || bias || scale || !act.empty() || out_scale != 1 || zero_d != 0 || zero_inner;
  }
  // The length of bias, scale and the reduced sums.
  int64_t channels() const;
  // The most products that are summed for one element of D.
  int64_t terms() const;
  // Twice the real multiply-adds of the textbook method.
  double flops() const;
};

// The same problem, but D receives the bare sums and there are no side outputs.
Problem without_epilogue(Problem problem);

Type default_out(Type a, Type b);
Type default_acc(Type a, Type b);

// Throws Status::invalid, naming the keys, if the problem has no meaning or its sizes overflow.
// Strides that were given but leave no gap become kDense, so that equal problems compare equal.
void validate(Problem& problem);

}  // namespace hone::impl
