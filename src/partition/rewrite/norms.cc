// Recognises norms that are spelled out.
#include <algorithm>
#include <cmath>

#include "partition/axis_order.h"
#include "partition/rewrite/rules.h"

namespace hone::impl {
namespace {

struct MeanOver {
  TensorId of;
  std::vector<size_t> axes;
};

std::optional<MeanOver> as_mean(const GraphDraft& draft, TensorId tensor) {
  const GraphNode* node = draft.producer(tensor);
  const auto* reduce = op_as<ReduceOp>(node);
  if (reduce == nullptr || reduce->kind != Reduction::mean || !reduce->keep) return std::nullopt;
  return MeanOver{node->inputs[0], reduced_axes(*reduce, draft.shape_of(tensor).size())};
}

// x, if the tensor is x less its mean along these axes.
std::optional<TensorId> as_centred(const GraphDraft& draft, TensorId tensor, const std::vector<size_t>& axes) {
  const GraphNode* node = draft.producer(tensor);
  const std::optional<MeanOver> mean = applies(node, Function::sub) ? as_mean(draft, node->inputs[1]) : std::nullopt;
  return mean && mean->of == node->inputs[0] && mean->axes == axes ? std::optional(mean->of) : std::nullopt;
}

struct SpelledNorm {
  TensorId x;
  std::vector<size_t> axes;
  LayerNormOp op;
};

// Matches value / sqrt(mean(value^2) + epsilon), given what is under the root.
std::optional<SpelledNorm> as_norm(const GraphDraft& draft, TensorId value, TensorId under_root) {
  const auto sum = draft.with_scalar(draft.producer(under_root), Function::add);
  if (!sum || !(sum->second >= 0) || std::isinf(sum->second)) return std::nullopt;
  const std::optional<MeanOver> mean = as_mean(draft, sum->first);
  const GraphNode* square = mean ? draft.producer(mean->of) : nullptr;
  if (!applies(square, Function::mul) || square->inputs[0] != square->inputs[1] || mean->axes.empty())
    return std::nullopt;
  // Some exports subtract the mean twice, once for each use.
  const std::optional<TensorId> x = as_centred(draft, value, mean->axes);
  const bool is_layer_norm = x && x == as_centred(draft, square->inputs[0], mean->axes);
  if (!is_layer_norm && square->inputs[0] != value) return std::nullopt;
  return SpelledNorm{is_layer_norm ? *x : value, mean->axes, {!is_layer_norm, -std::ssize(mean->axes), sum->second}};
}

std::optional<SpelledNorm> as_norm(const GraphDraft& draft, const GraphNode& node) {
  const bool divides = applies(&node, Function::div);
  if (!divides && !applies(&node, Function::mul)) return std::nullopt;
  for (size_t value = 0; value < (divides ? 1U : 2U); ++value) {
    const GraphNode* root = draft.producer(node.inputs[1 - value]);
    if (!applies(root, divides ? Function::sqrt : Function::rsqrt)) continue;
    if (auto norm = as_norm(draft, node.inputs[value], root->inputs[0])) return norm;
  }
  return std::nullopt;
}

}  // namespace

std::optional<GraphNode> recognise_layer_norm(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  const std::optional<SpelledNorm> norm = as_norm(draft, node);
  if (!norm || draft.shape_of(norm->x) != result.shape) return std::nullopt;
  const AxisOrder order = with_last(result.shape.size(), norm->axes);
  if (std::ranges::is_sorted(order)) return node_of(norm->op, {norm->x});
  return node_of(transposition(inverse(order)), {draft.add(norm->op, {draft.add(transposition(order), {norm->x})})});
}

std::optional<GraphNode> recognise_group_norm(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  const GraphNode* norm = op_as<ReshapeOp>(&node) != nullptr ? draft.private_producer(node.inputs[0]) : nullptr;
  const auto* op = op_as<GroupNormOp>(norm);
  const GraphNode* before = op != nullptr ? draft.producer(norm->inputs[0]) : nullptr;
  if (op_as<ReshapeOp>(before) == nullptr || draft.shape_of(before->inputs[0]) != result.shape ||
      result.shape.size() < 2)
    return std::nullopt;
  const std::optional<int64_t> channels = result.shape[1].fixed();
  if (norm->inputs.size() > 1 || draft.shape_of(norm->inputs[0])[0] != result.shape[0] || !channels ||
      *channels % op->groups != 0)
    return std::nullopt;
  return node_of(*op, before->inputs);
}

}  // namespace hone::impl
