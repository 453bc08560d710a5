// Scaled dot-product attention as a problem. docs/problems.md lists its keys. It has no epilogue, no constant and no
// leading dimensions. `scale` is no part of the store's key, so one tuning serves every value of it.
//
// The batch and the tokens may be 0, and without any key the result is zeros. An input may have the stride 0 for its
// batch or its heads. `causal` and a boolean mask discard a score even if it is NaN. An additive mask is only added, so
// a row that holds the lowest finite number throughout attends to all its keys equally.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "ops/operation.h"

namespace hone::impl {

// Q, K, V or D.
struct AttentionOperand {
  int64_t uid;
  std::string_view name;
  AttentionStrides AttentionShape::*strides;
  int64_t AttentionShape::*heads, AttentionShape::*tokens, AttentionShape::*features;
  std::string_view batch_key, head_key, token_key;
};

inline constexpr std::array<AttentionOperand, 4> kAttentionOperands{
    {{uid::a, "Q", &AttentionShape::q, &AttentionShape::heads, &AttentionShape::queries, &AttentionShape::features,
      "stride_q_batch", "stride_q_head", "stride_q_token"},
     {uid::b, "K", &AttentionShape::k, &AttentionShape::kv_heads, &AttentionShape::keys, &AttentionShape::features,
      "stride_k_batch", "stride_k_head", "stride_k_token"},
     {uid::value, "V", &AttentionShape::v, &AttentionShape::kv_heads, &AttentionShape::keys,
      &AttentionShape::value_features, "stride_v_batch", "stride_v_head", "stride_v_token"},
     {uid::d, "D", &AttentionShape::d, &AttentionShape::heads, &AttentionShape::queries,
      &AttentionShape::value_features, "stride_d_batch", "stride_d_head", "stride_d_token"}}};

// The operand's strides, with none left as kDense.
AttentionStrides strides_in_effect(const AttentionShape& shape, const AttentionOperand& operand);
// The scores of one head that `causal` does not rule out.
double visible_scores(const AttentionShape& shape);

class AttentionDefinition final : public OperationDefinition {
 public:
  // The dimension of a Tensor that counts the heads. The tokens are its rows, and a mask's keys are its channels.
  static constexpr int kHeadDim = 2;

  // text.cc
  std::string_view keyword() const override { return "attention"; }
  void read_keys(KeyReader& keys, Problem& problem) const override;
  void write_keys(KeyWriter& line, const Problem& problem) const override;

  // validate.cc and shape.cc
  void validate(Problem& problem) const override;
  bool has_own_input(const Problem& problem, int64_t uid) const override;
  Tensor tensor(const Problem& problem, int64_t uid) const override;
  int64_t channels(const Problem& problem) const override { return problem.attention.value_features; }
  int64_t terms(const Problem& problem) const override { return problem.attention.keys; }
  double multiply_adds(const Problem& problem) const override;

  // shape.cc
  std::array<std::string_view, 2> runtime_keys() const override { return {"batch", "tokens"}; }
  int runtime_rank(const Problem& /*problem*/) const override { return 2; }
  RuntimeSizes runtime_sizes(const Problem& problem) const override;
  void set_runtime_sizes(Problem& problem, const RuntimeSizes& sizes) const override;
  void adopt_strides(Problem& problem, const Problem& other) const override;
  Names stride_keys() const override;
  void zero_strides(Problem& problem) const override;
  void reset_storage(Problem& problem) const override;

  // reference.cc and test_data.cc
  void compute_sums(const ReferenceSums& reference) const override;
  bool suits(const Problem& problem, DataKind kind) const override;
  std::unique_ptr<TestInputs> test_inputs(const Problem& problem, DataKind kind) const override;
};

}  // namespace hone::impl
