// Recognises attention that is spelled out. Its products and its softmax then race the tiled form as one problem.
#include <algorithm>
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

struct AddedToScores {
  TensorId tensor;
  Shape windows = {};  // If it is added while the first axis of the scores is split, the two sizes of that axis.
};

struct SpelledScores {
  TensorId q = 0, transposed_k = 0;
  double scale = 1;
  std::vector<AddedToScores> added = {};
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

// The tensor of which this one is a reshape that joins the first two of five axes, or splits them.
std::optional<TensorId> before_regrouping(const GraphDraft& draft, TensorId tensor) {
  const GraphNode* node = draft.private_producer(tensor);
  if (op_as<ReshapeOp>(node) == nullptr) return std::nullopt;
  const Shape &from = draft.shape_of(node->inputs[0]), &to = draft.shape_of(tensor);
  const Shape &joined = from.size() == 4 ? from : to, &split = from.size() == 4 ? to : from;
  if (split.size() != 5 || joined != Shape{split[0] * split[1], split[2], split[3], split[4]}) return std::nullopt;
  return node->inputs[0];
}

// A bias and a mask may both have been added. Swin adds its mask while the batch is split into images and windows.
// NOLINTNEXTLINE(misc-no-recursion): at most `sums` deep.
std::optional<SpelledScores> as_biased_product(const GraphDraft& draft, TensorId tensor, int sums = 2) {
  const std::optional<TensorId> split =
      draft.shape_of(tensor).size() == 4 ? before_regrouping(draft, tensor) : std::nullopt;
  const GraphNode* node = draft.private_producer(split.value_or(tensor));
  if (!applies(node, Function::add)) return as_scaled_product(draft, tensor);
  const Shape& shape = draft.shape_of(node->outputs[0]);
  for (size_t i = 0; i < 2 && sums > 0; ++i) {
    const TensorId other = node->inputs[1 - i];
    const std::optional<TensorId> inner = split ? before_regrouping(draft, node->inputs[i]) : node->inputs[i];
    if (!inner || draft.shape_of(node->inputs[i]) != shape || !broadcasts_to(draft.shape_of(other), shape)) continue;
    if (auto scores = as_biased_product(draft, *inner, sums - 1)) {
      if (!is_filled_with(draft, other, 0))
        scores->added.push_back({other, split ? Shape{shape[0], shape[1]} : Shape{}});
      return scores;
    }
  }
  return std::nullopt;
}

// As a tensor that broadcasts to the scores.
TensorId with_windows_joined(GraphDraft& draft, const AddedToScores& added) {
  if (added.windows.empty()) return added.tensor;
  Shape shape = draft.shape_of(added.tensor);
  shape.insert(shape.begin(), 5 - shape.size(), 1);
  TensorId tensor = added.tensor;
  if (shape[0] * shape[1] != 1 && !std::equal(shape.begin(), shape.begin() + 2, added.windows.begin())) {
    std::ranges::copy(added.windows, shape.begin());
    tensor = draft.add(BroadcastOp{shape}, {tensor});
  }
  return draft.reshaped(tensor, {shape[0] * shape[1], shape[2], shape[3], shape[4]});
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

// With axes of size 1, it is [batch, heads, tokens, features]. The first of three axes may be either of the first two.
Shape with_four_axes(Shape shape, bool first_is_batch) {
  if (shape.size() < 4)
    shape.insert(shape.begin() + (first_is_batch && shape.size() == 3 ? 1 : 0), 4 - shape.size(), 1);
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
  // Heads cannot have a range, or be none.
  const Shape values = draft.shape_of(node.inputs[1]);
  const bool first_is_batch = result.shape.size() == 3 && values.size() == 3 && !values[0].fixed();
  const auto in_four_axes = [&](TensorId tensor) { return with_four_axes(draft.shape_of(tensor), first_is_batch); };
  const Shape q = in_four_axes(scores->q), v = in_four_axes(node.inputs[1]), k{v[0], v[1], v[2], q[3]};
  const bool fits = in_four_axes(scores->transposed_k) == Shape{k[0], k[1], k[3], k[2]} && v[0] == q[0] &&
                    (v[1] == q[1] || v[1] == 1) &&
                    with_four_axes(result.shape, first_is_batch) == Shape{q[0], q[1], q[2], v[3]};
  if (!fits || q[1].least() < 1 || q[3].fixed().value_or(0) == 0 || v[3].fixed().value_or(0) == 0) return std::nullopt;

  op.scale = scores->scale;
  std::vector<TensorId> inputs{draft.reshaped(scores->q, q),
                               draft.reshaped(with_last_axes_swapped(draft, scores->transposed_k), k),
                               draft.reshaped(node.inputs[1], v)};
  if (scores->condition) {
    inputs.push_back(scores->condition_hides ? draft.add(PointwiseOp{Function::logical_not}, {*scores->condition})
                                             : *scores->condition);
  } else if (!scores->added.empty()) {
    std::vector<TensorId> added(scores->added.size());
    std::ranges::transform(scores->added, added.begin(),
                           [&](const auto& each) { return with_windows_joined(draft, each); });
    inputs.push_back(added.size() == 1 ? added[0] : draft.add(PointwiseOp{Function::add}, added));
  }
  if (first_is_batch && inputs.size() > 3) inputs[3] = draft.reshaped(inputs[3], in_four_axes(inputs[3]));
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
