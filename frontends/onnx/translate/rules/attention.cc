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

// The keys beyond the end of a mask are hidden.
Value mask_for_all_keys(Value mask, Value k) {
  if (mask.type() != Type::boolean) mask = cast(mask, k.type());
  const Size missing = k.size(2) - mask.size(-1);
  if (missing.least() <= 0 || mask.size(-1) == 1) return mask;
  PadOp op{Shape(mask.rank(), 0), Shape(mask.rank(), 0)};
  op.after.back() = missing;
  op.value = mask.type() == Type::boolean ? 0 : -HUGE_VAL;
  return apply_op(op, {mask});
}

Values attention(const Node& node) {
  if (node.real("softcap", 0) != 0) lacks("softcap");
  const bool is_flat = node[0].rank() == 3;
  const auto heads_of = [&](size_t input, std::string_view key) {
    return is_flat ? split_heads(node[input], node.integer(key)) : node[input];
  };
  const Value q = heads_of(0, "q_num_heads");
  Value k = heads_of(1, "kv_num_heads"), v = heads_of(2, "kv_num_heads");
  const Size past = node.has(4) ? node[4].size(2) : 0;
  if (node.has(4) || node.has(5)) k = concat({node[4], k}, 2), v = concat({node[5], v}, 2);
  AttentionOp op{.causal = node.flag("is_causal")};
  if (node.has("scale")) op.scale = node.real("scale", 0);
  std::optional<Value> mask;
  if (node.has(3)) mask = mask_for_all_keys(node[3], k);
  // A graph's first query sees only the first key, but here it also sees the past.
  if (op.causal && past != 0) {
    const Value last_seen = positions(q, 2) + size_value(node.draft, past);
    mask = narrowed(mask, call(Function::less_equal, {node.draft.counting(k.size(2)), last_seen}));
    op.causal = false;
  }
  Values inputs{q, k, cast(v, q.type())};
  if (mask) inputs.push_back(*mask);
  const Value result = apply_op(op, inputs);
  return {is_flat ? merge_heads(result) : result, k, v};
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
    {"Attention", 23, 6, "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision",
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
