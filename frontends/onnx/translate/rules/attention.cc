// Attention, and the rotation of its queries and keys.
#include <cmath>

#include "frontends/onnx/translate/rules.h"

namespace hone::impl::translation {
namespace {

// Also hides the keys where `visible` is false.
Value narrowed(const std::optional<Value>& mask, Value visible) {
  if (!mask) return visible;
  if (mask->type() == Type::boolean) return call(Function::logical_and, {*mask, visible});
  return where(visible, *mask, like(*mask, -HUGE_VAL));
}

// The keys beyond the end of a mask are hidden. In opset 23, a mask for one key is broadcast instead.
Value mask_for_all_keys(const Node& node, Value k) {
  const Value mask = node[3].type() == Type::boolean ? node[3] : cast(node[3], k.type());
  const Size missing = k.size(2) - mask.size(-1);
  if (missing == 0 || missing.least() < 0 || (node.source.opset < 24 && mask.size(-1) == 1)) return mask;
  PadOp op{Shape(mask.rank(), 0), Shape(mask.rank(), 0)};
  op.after.back() = missing;
  op.value = mask.type() == Type::boolean ? 0 : -HUGE_VAL;
  return apply_op(op, {mask});
}

// What the order of the tokens hides. The first query lies `offset` keys on.
std::optional<Value> mask_by_position(const Node& node, std::optional<Value> mask, Value q, Value k, Value offset) {
  const Value keys = node.draft.counting(k.size(2)), ahead = keys - (positions(q, 2) + offset);
  const int64_t left = node.integer("left_window_size", -1);
  const int64_t right = node.flag("is_causal") ? 0 : node.integer("right_window_size", -1);
  if (left >= 0) mask = narrowed(mask, call(Function::greater_equal, {ahead, size_value(node.draft, -left)}));
  if (right >= 0) mask = narrowed(mask, call(Function::less_equal, {ahead, size_value(node.draft, right)}));
  return node.has(6) ? narrowed(mask, less(keys, along(node[6], 0, 4))) : mask;
}

// For a cap on the scores, or for an output that shows them. Returns the result and that output.
Values spelled_attention(const Node& node, Value q, Value k, Value v, const std::optional<Value>& mask) {
  const auto for_each_head = [&](Value x) {
    const Value copies = broadcast(unsqueeze(x, 2), {q.size(1) / x.size(1), 1, 1});
    return widened(reshape(copies, {x.size(0), q.size(1), x.size(2), x.size(3)}));
  };
  const double scale = node.real("scale", 1 / std::sqrt(double(fixed_size(q.size(3), "the size of a head"))));
  const double cap = node.real("softcap", 0);
  const Value scores = matmul(widened(q), swap_axes(for_each_head(k), 2, 3)) * scale;
  const Value capped = cap != 0 ? activate(Activation::tanh, scores * (1 / cap)) * cap : scores;
  const Value hidden = like(scores, -HUGE_VAL);
  Value masked = capped;
  if (mask) masked = mask->type() == Type::boolean ? where(*mask, capped, hidden) : capped + cast(*mask, capped.type());
  const Value sees_none = equal(reduce(masked, Reduction::max, {-1}, true), hidden);
  const Value weights = where(sees_none, like(scores, 0), apply_op(SoftmaxOp{}, {masked}));
  const Values stages{scores, capped, masked, weights};
  const int64_t shown = node.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown >= std::ssize(stages)) invalid("its qk_matmul_output_mode is {}", shown);
  return {cast(matmul(weights, for_each_head(v)), q.type()), cast(stages[shown], q.type())};
}

Values attention(const Node& node) {
  const bool is_flat = node[0].rank() == 3, is_spelled = node.real("softcap", 0) != 0 || node.wants(3);
  const auto heads_of = [&](size_t input, std::string_view key) {
    return is_flat ? split_heads(node[input], node.integer(key)) : node[input];
  };
  const Value q = heads_of(0, "q_num_heads");
  Value k = heads_of(1, "kv_num_heads"), v = heads_of(2, "kv_num_heads");
  if (node.has(4) || node.has(5)) k = concat({node[4], k}, 2), v = concat({node[5], v}, 2);
  const Value offset = node.has(6) ? along(node[6], 0, 4) - size_value(node.draft, q.size(2))
                                   : size_value(node.draft, node.has(4) ? node[4].size(2) : 0);
  std::optional<Value> mask;
  if (node.has(3)) mask = mask_for_all_keys(node, k);
  // A graph knows only the causal order in which the first query sees just the first key.
  const bool has_window = node.integer("left_window_size", -1) >= 0 || node.integer("right_window_size", -1) >= 0;
  const bool needs_positions =
      has_window || node.has(6) || (node.flag("is_causal") && (is_spelled || scalar_of(offset) != 0));
  if (needs_positions) mask = mask_by_position(node, mask, q, k, offset);
  const auto shaped = [&](Value result) { return is_flat ? merge_heads(result) : result; };
  if (is_spelled) {
    const Values results = spelled_attention(node, q, k, cast(v, q.type()), mask);
    return {shaped(results[0]), k, v, results[1]};
  }
  AttentionOp op{.causal = node.flag("is_causal") && !needs_positions};
  if (node.has("scale")) op.scale = node.real("scale", 0);
  Values inputs{q, k, cast(v, q.type())};
  if (mask) inputs.push_back(*mask);
  return {shaped(apply_op(op, inputs)), k, v};
}

Values rotary_embedding(const Node& node) {
  const bool is_flat = node[0].rank() == 3, interleaved = node.flag("interleaved");
  const Value x = is_flat ? split_heads(node[0], node.integer("num_heads")) : node[0];
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  const Size rotated = given != 0 ? given : x.size(3), half = rotated / 2;
  const auto angles = [&](size_t input) {
    const Value rows = node.has(3) ? apply_op(GatherOp{}, {node[input], node[3]}) : node[input];
    return unsqueeze(slice(rows, -1, 0, half), 1);
  };
  const Value cosine = angles(1), sine = angles(2);
  const Value first = interleaved ? slice(x, 3, 0, rotated, 2) : slice(x, 3, 0, half);
  const Value second = interleaved ? slice(x, 3, 1, rotated, 2) : slice(x, 3, half, rotated);
  const Value real = first * cosine - second * sine, imaginary = first * sine + second * cosine;
  Values parts{real, imaginary};
  if (interleaved) {
    const Value pairs = concat({unsqueeze(real, 4), unsqueeze(imaginary, 4)}, 4);
    parts = {reshape(pairs, joined(part_of(x.shape(), 0, 3), {rotated}))};
  }
  if (rotated != x.size(3)) parts.push_back(slice(x, 3, rotated, {}));
  const Value result = concat(parts, 3);
  return {is_flat ? merge_heads(result) : result};
}

constexpr Rule kAttentionRules[] = {
    {"Attention", 23, 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap "
     "softmax_precision",
     attention},
    {"RotaryEmbedding", 23, 4, "interleaved num_heads rotary_embedding_dim", rotary_embedding},
};

}  // namespace

Value split_heads(Value x, int64_t heads) {
  return swap_axes(reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), 1, 2);
}

Value merge_heads(Value x) { return reshape(swap_axes(x, 1, 2), {x.size(0), x.size(2), x.size(1) * x.size(3)}); }

Rules attention_rules() { return kAttentionRules; }

}  // namespace hone::impl::translation
