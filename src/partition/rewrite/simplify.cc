// Rules that bring a graph into the forms which lowering and the other rules know.
#include <algorithm>
#include <cmath>

#include "partition/axis_order.h"
#include "partition/rewrite/rules.h"

namespace hone::impl {
namespace {

std::optional<double> folded_scalar(const GraphNode& node, const std::vector<double>& operands) {
  if (pointwise_as<Cast>(&node) != nullptr || op_as<ReshapeOp>(&node) != nullptr) return operands[0];
  if (applies(&node, Function::sqrt)) return std::sqrt(operands[0]);
  if (applies(&node, Function::reciprocal)) return 1 / operands[0];
  if (applies(&node, Function::mul)) return operands[0] * operands[1];
  if (applies(&node, Function::div)) return operands[0] / operands[1];
  return std::nullopt;
}

bool ends_alike(const Shape& one, const Shape& other) {
  return one.size() >= 2 && other.size() >= 2 && std::equal(one.end() - 2, one.end(), other.end() - 2);
}

}  // namespace

std::optional<GraphNode> as_matrix_product(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  if (op_as<MatmulOp>(&node) == nullptr && op_as<IntegerMatmulOp>(&node) == nullptr) return std::nullopt;
  Shape a = draft.shape_of(node.inputs[0]), b = draft.shape_of(node.inputs[1]);
  if (a.back() == 0 || b[b.size() == 1 ? 0 : b.size() - 2] == 0)
    return node_of(BroadcastOp{result.shape}, {draft.add(scalar_literal(result.type, 0), {})});
  if (a.size() > 1 && b.size() > 1) return std::nullopt;
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.emplace_back(1);
  return node_of(ReshapeOp{result.shape},
                 {draft.add(MatmulOp{}, {draft.reshaped(node.inputs[0], a), draft.reshaped(node.inputs[1], b)})});
}

std::optional<GraphNode> fold_scalars(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  std::vector<double> operands;
  for (const TensorId input : node.inputs) {
    const std::optional<double> number = draft.scalar(input);
    if (!number) return std::nullopt;
    operands.push_back(*number);
  }
  const std::optional<double> value = folded_scalar(node, operands);
  if (!value || is_integer(result.type) || !is_fixed(result.shape)) return std::nullopt;
  LiteralOp literal = scalar_literal(result.type, *value);
  literal.extents.assign(result.shape.size(), 1);
  return node_of(std::move(literal), {});
}

std::optional<GraphNode> simplify_powers(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  const auto apply = [](Function function, std::vector<TensorId> inputs) {
    return node_of(PointwiseOp{function}, std::move(inputs));
  };
  if (applies(&node, Function::pow) && draft.shape_of(node.inputs[0]) == result.shape) {
    const TensorId x = node.inputs[0];
    const std::optional<double> exponent = draft.scalar(node.inputs[1]);
    if (exponent == 2) return apply(Function::mul, {x, x});
    if (exponent == 3) return apply(Function::mul, {draft.add(PointwiseOp{Function::mul}, {x, x}), x});
  }
  if (applies(&node, Function::div) && draft.scalar(node.inputs[0]) == 1 &&
      draft.shape_of(node.inputs[1]) == result.shape)
    return apply(Function::reciprocal, {node.inputs[1]});
  if (applies(&node, Function::reciprocal)) {
    const GraphNode* root = draft.producer(node.inputs[0]);
    if (applies(root, Function::sqrt)) return apply(Function::rsqrt, root->inputs);
  }
  return std::nullopt;
}

std::optional<GraphNode> join_reshapes(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  if (op_as<ReshapeOp>(&node) == nullptr) return std::nullopt;
  const GraphNode* before = draft.private_producer(node.inputs[0]);
  if (op_as<ReshapeOp>(before) != nullptr) return node_of(ReshapeOp{result.shape}, before->inputs);
  const auto* transpose = op_as<TransposeOp>(before);
  const GraphNode* first = transpose != nullptr ? draft.private_producer(before->inputs[0]) : nullptr;
  if (op_as<ReshapeOp>(first) == nullptr) return std::nullopt;
  const Shape& turned = draft.shape_of(node.inputs[0]);
  if (!ends_alike(result.shape, turned) ||
      axes_of(*transpose, turned.size()) != with_last(turned.size(), {turned.size() - 2}))
    return std::nullopt;
  Shape shape = result.shape;
  std::swap(shape.back(), shape[shape.size() - 2]);
  return node_of(transposition(with_last(shape.size(), {shape.size() - 2})), {draft.reshaped(first->inputs[0], shape)});
}

std::optional<GraphNode> absorb_padding(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  const auto* conv = op_as<ConvOp>(&node);
  const GraphNode* before = conv != nullptr && !conv->transposed ? draft.producer(node.inputs[0]) : nullptr;
  const auto* pad = op_as<PadOp>(before);
  if (pad == nullptr || pad->mode != PadOp::Mode::constant || pad->value != 0 || !is_fixed(pad->before) ||
      !is_fixed(pad->after))
    return std::nullopt;
  const Shape& image = draft.shape_of(before->inputs[0]);
  const size_t rank = result.shape.size() - 2;
  for (size_t axis = 0; axis < image.size(); ++axis) {
    // A convolution takes no empty image. With an open range the padding is absorbed anyway, and an empty image is
    // refused.
    const bool may_be_empty = image[axis].least() < 1 && !image[axis].is_open();
    if (axis < 2 ? pad->before[axis] != 0 || pad->after[axis] != 0 : may_be_empty) return std::nullopt;
  }
  const auto widened = [&](const Extents& own, const Shape& more) {
    const Spatial all = per_axis(own, rank, 0);
    Extents sums(rank);
    for (size_t axis = 0; axis < rank; ++axis) sums[axis] = all[kAxes - rank + axis] + more[2 + axis].most();
    return sums;
  };
  ConvOp padded = *conv;
  padded.window.pad = widened(conv->window.pad, pad->before);
  padded.window.pad_end = widened(conv->window.pad_end, pad->after);
  GraphNode replacement = node_of(padded, node.inputs);
  replacement.inputs[0] = before->inputs[0];
  return replacement;
}

std::optional<GraphNode> hoist_activation(GraphDraft& draft, const GraphNode& node, const TensorType& /*result*/) {
  const GraphNode* before =
      pointwise_as<Pointwise>(&node) != nullptr ? draft.private_producer(node.inputs[0]) : nullptr;
  if (op_as<ReshapeOp>(before) == nullptr && op_as<TransposeOp>(before) == nullptr) return std::nullopt;
  GraphNode moved = node_of(before->op, before->inputs);
  moved.inputs[0] = draft.add(node.op, moved.inputs);
  return moved;
}

std::optional<GraphNode> hoist_over_broadcast(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  if (op_as<PointwiseOp>(&node) == nullptr) return std::nullopt;
  std::vector<TensorId> inputs = node.inputs;
  Shape narrow(result.shape.size(), 1);
  for (TensorId& input : inputs) {
    if (const GraphNode* before = draft.producer(input); op_as<BroadcastOp>(before) != nullptr)
      input = before->inputs[0];
    const Shape& shape = draft.shape_of(input);
    for (size_t axis = 0, first = narrow.size() - shape.size(); axis < shape.size(); ++axis) {
      if (shape[axis] != 1) narrow[first + axis] = result.shape[first + axis];
    }
    if (!broadcasts_to(shape, result.shape)) return std::nullopt;
  }
  if (narrow == result.shape) return std::nullopt;
  return node_of(BroadcastOp{result.shape}, {draft.add(node.op, std::move(inputs))});
}

}  // namespace hone::impl
