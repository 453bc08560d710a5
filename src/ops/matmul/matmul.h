// A batch of matrix products. Its keyword in problem text is `gemm`.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ops/product.h"

namespace hone::impl {

class MatmulDefinition final : public ProductDefinition {
 public:
  // text.cc
  std::string_view keyword() const override { return "gemm"; }
  void read_keys(KeyReader& keys, Problem& problem) const override;
  void write_keys(KeyWriter& line, const Problem& problem) const override;

  // validate.cc and shape.cc
  void validate(Problem& problem) const override;
  bool has_own_input(const Problem& problem, int64_t uid) const override;
  Tensor tensor(const Problem& problem, int64_t uid) const override;
  int64_t channels(const Problem& problem) const override;
  int64_t terms(const Problem& problem) const override;
  double multiply_adds(const Problem& problem) const override;

  // shape.cc
  std::array<std::string_view, 2> runtime_keys() const override { return {"batch", "m"}; }
  int runtime_rank(const Problem& /*problem*/) const override { return 1; }
  RuntimeSizes runtime_sizes(const Problem& problem) const override;
  void set_runtime_sizes(Problem& problem, const RuntimeSizes& sizes) const override;
  void adopt_strides(Problem& problem, const Problem& other) const override;
  Names stride_keys() const override;
  void zero_strides(Problem& problem) const override;
  void reset_storage(Problem& problem) const override;

  // reference.cc and test_data.cc
  void compute_sums(const ReferenceSums& reference) const override;
  SumLayout sum_layout(const Problem& problem) const override;
  Repetitions shrink(Problem& problem) const override;
};

}  // namespace hone::impl
