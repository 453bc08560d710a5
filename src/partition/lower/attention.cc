// Attention, as a problem.
#include <cmath>

#include "partition/lower/lowering.h"

namespace hone::impl {
namespace {

// For [batch, heads, tokens, features]. Nothing unless each stride is fixed, or is what the problem takes for dense.
std::optional<AttentionStrides> attention_strides_of(const View& view) {
  if (view.is_empty()) return AttentionStrides{};
  if (!view.is_adjacent_along(3) || view.repeats()) return std::nullopt;
  AttentionStrides strides;
  bool is_expressible = true;
  // Returns the stride that the problem will assume.
  const auto take = [&](size_t axis, int64_t& stride, const Size& dense) {
    if (view.shape[axis] == 1 || view.strides[axis] == dense) return dense;
    is_expressible = is_expressible && view.strides[axis].fixed();
    stride = view.strides[axis].most();
    return view.strides[axis];
  };
  const Size token = take(2, strides.token, view.shape[3]);
  const Size head = take(1, strides.head, view.shape[2] * token);
  // The problem takes the larger of these two. Where anything is read, there is a head and a token.
  const Size over_heads = view.shape[1] * head, over_tokens = view.shape[2] * token;
  const bool heads_lie_within = strides.head != kDense && over_heads.most() <= token.least();
  take(0, strides.batch,
       strides.head == kDense ? over_heads
       : heads_lie_within     ? over_tokens
                              : larger(over_heads, over_tokens));
  const bool rows_overlap = token.least() < view.shape[3].most();
  return is_expressible && !rows_overlap ? std::optional(strides) : std::nullopt;
}

// Dense, with a size of 1 along each of the first three axes on which it repeats.
View compact_mask(GraphLowering& lowering, const View& given, const Shape& scores) {
  View mask = given.broadcast(scores);
  for (size_t axis = 0; axis < 3; ++axis) {
    if (mask.strides[axis] == 0) mask.shape[axis] = 1;
  }
  View dense = View::dense(mask.buffer, mask.type, mask.shape, row_major(4));
  dense.offset = mask.offset;
  return mask.lies_like(dense) ? mask : lowering.dense_copy(mask, row_major(4));
}

}  // namespace

void lower_op(GraphLowering& lowering, const Fusion& fusion, const AttentionOp& op) {
  const GraphNode& node = *fusion.nodes[0];
  const auto is_usable = [](const View& view) { return attention_strides_of(view).has_value(); };
  const auto operand = [&](size_t input) { return lowering.view_of(node.inputs[input], row_major(4), is_usable); };
  const View q = operand(0), k = operand(1), v = operand(2);
  // The heads of a token stay together if they came so, and joining them is then a view.
  const bool joins_heads = q.strides[1].magnitude() < q.strides[2].magnitude() && q.shape[1].fixed();
  const View d = lowering.place(node.outputs[0], joins_heads ? AxisOrder{0, 2, 1, 3} : row_major(4), is_usable);
  if (d.is_empty()) return;

  Problem problem;
  problem.op = Operation::attention;
  problem.type_a = problem.type_b = problem.type_d = q.type;
  problem.acc = computed_as(q.type);
  AttentionShape& attention = problem.attention;
  attention.features = q.shape[3].most();
  attention.value_features = v.shape[3].most();
  attention.scale = op.scale.value_or(1 / std::sqrt(double(attention.features)));
  attention.causal = op.causal;
  attention.undefined = op.undefined;
  attention.q = attention_strides_of(q).value();
  attention.k = attention_strides_of(k).value();
  attention.v = attention_strides_of(v).value();
  attention.d = attention_strides_of(d).value();
  std::vector<StepOperand> operands{{uid::a, q}, {uid::b, k}, {uid::value, v}};
  if (node.inputs.size() > 3) {
    const View mask =
        compact_mask(lowering, lowering.view_of(node.inputs[3]), {d.shape[0], d.shape[1], d.shape[2], k.shape[2]});
    attention.mask = mask.type == Type::boolean ? MaskKind::boolean : MaskKind::additive;
    attention.mask_batches = mask.shape[0] != 1;
    attention.mask_heads = mask.shape[1] != 1;
    attention.mask_queries = mask.shape[2] != 1;
    operands.push_back({uid::mask, mask});
  }
  const auto rule = [problem, queries = d.shape, keys = k.shape](const SizeReader& read) {
    Problem sized = problem;
    sized.attention.batch = read(queries[0], 1);
    sized.attention.heads = read(queries[1], 1);
    sized.attention.queries = read(queries[2], 1);
    sized.attention.kv_heads = read(keys[1], 1);
    sized.attention.keys = read(keys[2], 0);
    return sized;
  };
  lowering.emit(rule, std::move(operands), d);
}

}  // namespace hone::impl
