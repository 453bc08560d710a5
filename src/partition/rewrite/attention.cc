// Recognises attention that is spelled out. Its products and its softmax then race the tiled form as one problem.
#include <cfloat>
#include <cmath>

#include "partition/axis_order.h"
#include "partition/rewrite/rules.h"

namespace hone::impl {
namespace {

// Takes a tensor's scalar factors off it, and into `scale`.
TensorId without_factors(const GraphDraft& draft, TensorId tensor, double& scale) {
  constexpr int kMostFactors = 3;
  for (int i = 0; i < kMostFactors; ++i) {
    const GraphNode* node = draft.private_producer(tensor);
    auto factor = draft.with_scalar(node, Function::mul);
    if (const auto divisor = applies(node, Function::div) ? draft.scalar(node->inputs[1]) : std::nullopt)
      factor = {node->inputs[0], 1 / *divisor};
    if (!factor || draft.shape_of(factor->first) != draft.shape_of(tensor)) break;
    tensor = factor->first;
    scale *= factor->second;
  }
  return tensor;
}

struct SpelledScores {
  TensorId q = 0, transposed_k = 0;
  double scale = 1;
  std::vector<TensorId> added = {};
  std::optional<TensorId> condition = {};
  bool condition_hides = false;  // Whether a key takes part where the condition is false.
};

std::optional<SpelledScores> as_scaled_product(const GraphDraft& draft, TensorId tensor) {
  SpelledScores scores;
  const GraphNode* product = draft.private_producer(without_factors(draft, tensor, scores.scale));
  if (op_as<MatmulOp>(product) == nullptr) return std::nullopt;
  scores.q = without_factors(draft, product->inputs[0], scores.scale);
  scores.transposed_k = without_factors(draft, product->inputs[1], scores.scale);
  return scores.scale >= FLT_MIN && scores.scale <= FLT_MAX ? std::optional(scores) : std::nullopt;
}

// A bias and a mask may both have been added.
// NOLINTNEXTLINE(misc-no-recursion): at most `sums` deep.
std::optional<SpelledScores> as_biased_product(const GraphDraft& draft, TensorId tensor, int sums = 2) {
  const GraphNode* node = draft.private_producer(tensor);
  if (!applies(node, Function::add)) return as_scaled_product(draft, tensor);
  for (size_t i = 0; i < 2 && sums > 0; ++i) {
    if (draft.shape_of(node->inputs[i]) != draft.shape_of(tensor) ||
        !broadcasts_to(draft.shape_of(node->inputs[1 - i]), draft.shape_of(tensor)))
      continue;
    if (auto scores = as_biased_product(draft, node->inputs[i], sums - 1)) {
      scores->added.push_back(node->inputs[1 - i]);
      return scores;
    }
  }
  return std::nullopt;
}

std::optional<SpelledScores> as_scores(const GraphDraft& draft, TensorId tensor) {
  const GraphNode* node = draft.private_producer(tensor);
  if (pointwise_as<Select>(node) == nullptr) return as_biased_product(draft, tensor);
  const bool hides = draft.scalar(node->inputs[1]) == -HUGE_VAL;
  const TensorId kept = node->inputs[hides ? 2 : 1];
  if ((!hides && draft.scalar(node->inputs[2]) != -HUGE_VAL) || draft.shape_of(kept) != draft.shape_of(tensor) ||
      !broadcasts_to(draft.shape_of(node->inputs[0]), draft.shape_of(tensor)))
    return std::nullopt;
  std::optional<SpelledScores> scores = as_scaled_product(draft, kept);
  if (scores) scores->condition = node->inputs[0], scores->condition_hides = hides;
  return scores;
}

// The softmax that gives the weights. PyTorch's exports replace its NaN by 0, which `op` is then told.
const GraphNode* softmax_behind(const GraphDraft& draft, TensorId weights, AttentionOp& op) {
  const GraphNode* node = draft.private_producer(weights);
  op.undefined = UndefinedRows::nan;
  if (pointwise_as<Select>(node) != nullptr) {
    const GraphNode* test = draft.private_producer(node->inputs[0]);
    if (!applies(test, Function::is_nan) || test->inputs[0] != node->inputs[2] || draft.scalar(node->inputs[1]) != 0)
      return nullptr;
    op.undefined = UndefinedRows::zero;
    node = draft.producer(node->inputs[2]);
  }
  const auto* softmax = op_as<SoftmaxOp>(node);
  if (softmax == nullptr || softmax->log || draft.shape_of(node->outputs[0]) != draft.shape_of(weights)) return nullptr;
  const size_t rank = draft.shape_of(weights).size();
  return axis_index(softmax->axis, rank) == rank - 1 ? node : nullptr;
}

// With leading axes of size 1, it is [batch, heads, tokens, features].
Shape with_four_axes(Shape shape) {
  if (shape.size() < 4) shape.insert(shape.begin(), 4 - shape.size(), 1);
  return shape;
}

// [B, Hk, T, D], if the tensor is that with each head repeated.
std::optional<TensorId> before_repeating_heads(GraphDraft& draft, TensorId tensor) {
  const GraphNode* joined = draft.producer(tensor);
  const GraphNode* repeated = op_as<ReshapeOp>(joined) != nullptr ? draft.producer(joined->inputs[0]) : nullptr;
  if (op_as<BroadcastOp>(repeated) == nullptr) return std::nullopt;
  const Shape shape = draft.shape_of(tensor), &own = draft.shape_of(repeated->inputs[0]),
              &wide = draft.shape_of(repeated->outputs[0]);
  if (own.size() != 5 || wide.size() != 5 || own != Shape{shape[0], wide[1], 1, shape[2], shape[3]} ||
      shape[1] != wide[1] * wide[2] || wide[1].fixed().value_or(0) == 0)
    return std::nullopt;
  return draft.reshaped(repeated->inputs[0], {shape[0], wide[1], shape[2], shape[3]});
}

// The tensor with its last two axes exchanged, without a new node if it was transposed for that.
TensorId with_last_axes_swapped(GraphDraft& draft, TensorId tensor) {
  const size_t rank = draft.shape_of(tensor).size();
  const AxisOrder swapped = with_last(rank, {rank - 2});
  const GraphNode* node = draft.producer(tensor);
  const auto* transpose = op_as<TransposeOp>(node);
  return transpose != nullptr && axes_of(*transpose, rank) == swapped ? node->inputs[0]
                                                                      : draft.add(transposition(swapped), {tensor});
}

}  // namespace

std::optional<GraphNode> recognise_attention(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  AttentionOp op;
  const GraphNode* softmax = op_as<MatmulOp>(&node) != nullptr ? softmax_behind(draft, node.inputs[0], op) : nullptr;
  const std::optional<SpelledScores> scores = softmax != nullptr ? as_scores(draft, softmax->inputs[0]) : std::nullopt;
  if (!scores || result.shape.size() > 4) return std::nullopt;
  const Shape q = with_four_axes(draft.shape_of(scores->q)), v = with_four_axes(draft.shape_of(node.inputs[1]));
  const Shape k{v[0], v[1], v[2], q[3]};
  const bool fits = with_four_axes(draft.shape_of(scores->transposed_k)) == Shape{k[0], k[1], k[3], k[2]} &&
                    v[0] == q[0] && (v[1] == q[1] || v[1] == 1) &&
                    with_four_axes(result.shape) == Shape{q[0], q[1], q[2], v[3]};
  if (!fits || q[1].least() < 1 || q[3].fixed().value_or(0) == 0 || v[3].fixed().value_or(0) == 0) return std::nullopt;

  op.scale = scores->scale;
  std::vector<TensorId> inputs{draft.reshaped(scores->q, q),
                               draft.reshaped(with_last_axes_swapped(draft, scores->transposed_k), k),
                               draft.reshaped(node.inputs[1], v)};
  if (scores->condition) {
    inputs.push_back(scores->condition_hides ? draft.add(PointwiseOp{Function::logical_not}, {*scores->condition})
                                             : *scores->condition);
  } else if (!scores->added.empty()) {
    inputs.push_back(scores->added.size() == 1 ? scores->added[0]
                                               : draft.add(PointwiseOp{Function::add}, scores->added));
  }
  if (result.shape.size() == 4) return node_of(op, std::move(inputs));
  return node_of(ReshapeOp{result.shape}, {draft.add(op, std::move(inputs))});
}

std::optional<GraphNode> share_key_heads(GraphDraft& draft, const GraphNode& node, const TensorType& /*result*/) {
  const std::optional<TensorId> k =
      op_as<AttentionOp>(&node) != nullptr ? before_repeating_heads(draft, node.inputs[1]) : std::nullopt;
  const std::optional<TensorId> v = k ? before_repeating_heads(draft, node.inputs[2]) : std::nullopt;
  if (!v || draft.shape_of(*k)[1] != draft.shape_of(*v)[1]) return std::nullopt;
  GraphNode shared = node;
  shared.inputs[1] = *k;
  shared.inputs[2] = *v;
  return shared;
}

}  // namespace hone::impl
