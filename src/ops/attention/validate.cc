// The rules that tie attention's keys to each other.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "ops/attention/attention.h"
#include "ops/strides.h"
#include "ops/tensors.h"

namespace hone::impl {
namespace {

void check_attention_types(const Problem& p) {
  for (const auto& [key, type] : {std::pair{"dtype", p.type_a}, {"out", p.type_d}}) {
    if (type != Type::f32 && type != Type::f16 && type != Type::bf16 && type != Type::f64)
      invalid("{}={}: attention takes f32, f16, bf16 or f64", key, name(type));
  }
  if (p.type_b != p.type_a) invalid("dtype={}:{}: Q, K and V must have one type", name(p.type_a), name(p.type_b));
  if (p.acc == Type::f16) invalid("acc=f16: attention sums in f32, or in f64 with dtype=f64");
  if (!(std::abs(p.attention.scale) <= info(p.acc).highest))
    invalid("scale={}: beyond the range of {}", p.attention.scale, name(p.acc));
}

// A problem that a program has filled in has not been through the parser's limits.
void check_attention_sizes(const AttentionShape& s) {
  const std::array<std::pair<std::string_view, int64_t>, 4> positive{
      {{"heads", s.heads}, {"kv_heads", s.kv_heads}, {"features", s.features}, {"value_features", s.value_features}}};
  for (const auto& [key, size] : positive) {
    if (size < 1) invalid("{}={}: expected at least 1", key, size);
  }
  if (std::min({s.batch, s.queries, s.keys}) < 0)
    invalid("batch={} tokens={}x{}: no size may be negative", s.batch, s.queries, s.keys);
  if (s.heads % s.kv_heads != 0) invalid("kv_heads={}: expected a divisor of heads={}", s.kv_heads, s.heads);
  if (s.mask != MaskKind::none) {
    require_countable(
        "the mask", {s.mask_batches ? s.batch : 1, s.mask_heads ? s.heads : 1, s.mask_queries ? s.queries : 1, s.keys});
  }
}

// A stride becomes kDense if that moves no element.
void check_attention_strides(AttentionShape& s, const AttentionOperand& operand) {
  AttentionStrides& strides = s.*operand.strides;
  const int64_t heads = s.*operand.heads, tokens = s.*operand.tokens, features = s.*operand.features;
  if (strides.token != kDense && strides.token < features)
    invalid("{}={}: expected at least {}", operand.token_key, strides.token, features);
  if (std::min(strides.batch, strides.head) < kDense) invalid("{} has a negative stride", operand.name);
  require_countable(operand.name, {s.batch, heads, tokens, features});
  const int64_t dense_batch = strides.batch == kDense ? s.batch : 1, dense_heads = strides.head == kDense ? heads : 1;
  require_countable(operand.name, {dense_batch, dense_heads, tokens, std::max(strides.token, features)});
  require_countable(operand.name, {dense_batch, heads, strides.head});
  require_countable(operand.name, {s.batch, strides.batch});

  const AttentionStrides given = strides_in_effect(s, operand);
  if (strides.token == features) strides.token = kDense;
  for (const auto stride : {&AttentionStrides::head, &AttentionStrides::batch}) {
    const int64_t before = std::exchange(strides.*stride, kDense);
    const AttentionStrides now = strides_in_effect(s, operand);
    if ((heads > 1 && now.head != given.head) || (s.batch > 1 && now.batch != given.batch)) strides.*stride = before;
  }
}

}  // namespace

void AttentionDefinition::validate(Problem& problem) const {
  AttentionShape& s = problem.attention;
  if (s.value_features == 0) s.value_features = s.features;
  if (s.mask == MaskKind::none) s.mask_batches = s.mask_queries = false;
  if (s.mask == MaskKind::none || s.heads == 1) s.mask_heads = false;
  check_attention_sizes(s);
  check_attention_types(problem);
  for (const AttentionOperand& operand : kAttentionOperands) check_attention_strides(s, operand);
  const Tensor d = tensor_of(problem, uid::d);
  const auto is_shared = [](const Dim& dim) { return dim.extent > 1 && dim.stride == 0; };
  if (d.elements() > 0 && (std::ranges::any_of(d.dims, is_shared) || d.overlaps_itself()))
    invalid("stride_d_batch and stride_d_head: the heads of D overlap");
}

}  // namespace hone::impl
