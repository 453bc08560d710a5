// Attention's tensors, the work in it, and its sizes at run time.
#include <algorithm>

#include "ops/attention/attention.h"
#include "ops/strides.h"

namespace hone::impl {
namespace {

// A token's stride is left out, because whether it leaves a gap does not depend on the sizes at run time. The axes
// of the mask stand for its strides.
constexpr auto kAttentionStrideKeys = [] {
  std::array<std::string_view, 2 * kAttentionOperands.size() + 1> keys;
  keys.back() = "mask_axes";
  for (size_t i = 0; i < kAttentionOperands.size(); ++i) {
    keys[2 * i] = kAttentionOperands[i].batch_key;
    keys[2 * i + 1] = kAttentionOperands[i].head_key;
  }
  return keys;
}();

Tensor attention_mask_of(const Problem& problem) {
  const AttentionShape& s = problem.attention;
  const Dim batch{s.mask_batches ? s.batch : 1}, heads{s.mask_heads ? s.heads : 1},
      queries{s.mask_queries ? s.queries : 1};
  Tensor mask{s.mask == MaskKind::boolean ? Type::boolean : problem.type_a,
              {{batch, {}, heads, queries, {s.keys}, {}}}};
  lay_out(mask, {5, 4, 3, 2, 1, 0});
  return mask;
}

}  // namespace

AttentionStrides strides_in_effect(const AttentionShape& shape, const AttentionOperand& operand) {
  AttentionStrides strides = shape.*operand.strides;
  if (strides.token == kDense) strides.token = shape.*operand.features;
  const int64_t all_tokens = shape.*operand.tokens * strides.token;
  if (strides.head == kDense) strides.head = all_tokens;
  if (strides.batch == kDense) strides.batch = std::max(shape.*operand.heads * strides.head, all_tokens);
  return strides;
}

double visible_scores(const AttentionShape& s) {
  if (!s.causal) return double(s.queries) * double(s.keys);
  const auto diagonal = double(std::min(s.queries, s.keys));
  return diagonal * (diagonal + 1) / 2 + (double(s.queries) - diagonal) * double(s.keys);
}

bool AttentionDefinition::has_own_input(const Problem& problem, int64_t id) const {
  return id == uid::value || (id == uid::mask && problem.attention.mask != MaskKind::none);
}

Tensor AttentionDefinition::tensor(const Problem& problem, int64_t id) const {
  if (id == uid::mask) return attention_mask_of(problem);
  const AttentionShape& s = problem.attention;
  const AttentionOperand& operand = *std::ranges::find(kAttentionOperands, id, &AttentionOperand::uid);
  const AttentionStrides strides = strides_in_effect(s, operand);
  return {id == uid::d ? problem.type_d : problem.type_a,
          {{{s.batch, strides.batch},
            {1, strides.batch},
            {s.*operand.heads, strides.head},
            {s.*operand.tokens, strides.token},
            {s.*operand.features, 1},
            {1, 1}}}};
}

double AttentionDefinition::multiply_adds(const Problem& problem) const {
  const AttentionShape& s = problem.attention;
  return double(s.batch * s.heads) * visible_scores(s) * double(s.features + s.value_features);
}

RuntimeSizes AttentionDefinition::runtime_sizes(const Problem& problem) const {
  return {problem.attention.batch, 1, problem.attention.queries, problem.attention.keys};
}

void AttentionDefinition::set_runtime_sizes(Problem& problem, const RuntimeSizes& sizes) const {
  problem.attention.batch = sizes[0];
  problem.attention.queries = sizes[kAxes - 1];
  problem.attention.keys = sizes[kAxes];
}

void AttentionDefinition::adopt_strides(Problem& problem, const Problem& other) const {
  for (const AttentionOperand& operand : kAttentionOperands) {
    AttentionStrides& own = problem.attention.*operand.strides;
    if (own.batch == kDense) own.batch = (other.attention.*operand.strides).batch;
    if (own.head == kDense) own.head = (other.attention.*operand.strides).head;
  }
}

Names AttentionDefinition::stride_keys() const { return kAttentionStrideKeys; }

void AttentionDefinition::zero_strides(Problem& problem) const {
  problem.attention.mask_heads = problem.attention.mask != MaskKind::none;
  for (const AttentionOperand& operand : kAttentionOperands) {
    AttentionStrides& strides = problem.attention.*operand.strides;
    strides.batch = strides.head = 0;
  }
}

void AttentionDefinition::reset_storage(Problem& problem) const { problem.attention.q = problem.attention.d = {}; }

}  // namespace hone::impl
