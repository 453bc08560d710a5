// Rules for the blocks of convolutional networks.
#include <algorithm>

#include "partition/rewrite/rules.h"

namespace hone::impl {

std::optional<GraphNode> extend_concatenation(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  const auto* concat = op_as<ConcatOp>(&node);
  if (concat == nullptr || node.inputs.size() < 3) return std::nullopt;
  const Graph& graph = draft.graph();
  const size_t rank = result.shape.size();
  for (size_t i = graph.tensor(node.inputs[1]).producer.value_or(0); i < graph.nodes().size(); ++i) {
    const GraphNode& earlier = graph.nodes()[i];
    const auto* start = op_as<ConcatOp>(&earlier);
    const size_t shared = earlier.inputs.size();
    if (start == nullptr || shared < 2 || shared >= node.inputs.size() ||
        !std::equal(earlier.inputs.begin(), earlier.inputs.end(), node.inputs.begin()) ||
        axis_index(start->axis, rank) != axis_index(concat->axis, rank))
      continue;
    std::vector<TensorId> inputs(node.inputs.begin() + int64_t(shared) - 1, node.inputs.end());
    inputs[0] = earlier.outputs[0];
    return node_of(*concat, std::move(inputs));
  }
  return std::nullopt;
}

std::optional<GraphNode> gate_filter(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  // The filter must then be scaled and packed in every run, so it must be this much smaller than the image. It must
  // also be small enough for a front end to have kept it as it was given, if another plan of the model has packed it.
  constexpr int64_t kLeastRatio = 16, kMostWeights = 16 << 10;
  const auto* conv = op_as<ConvOp>(&node);
  if (conv == nullptr || conv->transposed || conv->groups != 1 || result.type != Type::f32) return std::nullopt;
  const GraphNode* gating = draft.private_producer(node.inputs[0]);
  const Shape& image = draft.shape_of(node.inputs[0]);
  if (!applies(gating, Function::mul) || image[0] != 1 || !is_fixed(image) ||
      product(draft.shape_of(node.inputs[1])).most() > std::min(kMostWeights, product(image).most() / kLeastRatio))
    return std::nullopt;
  Shape channels(image.size(), 1);
  channels[1] = image[1];
  for (size_t i = 0; i < 2; ++i) {
    const TensorId gate = gating->inputs[i], x = gating->inputs[1 - i];
    // These lie between 0 and 1, so no weight overflows.
    const auto* function = pointwise_as<Pointwise>(draft.producer(gate));
    if (function == nullptr || draft.shape_of(gate) != channels || draft.shape_of(x) != image ||
        (function->function() != Activation::sigmoid && function->function() != Activation::hard_sigmoid))
      continue;
    GraphNode replacement = node_of(node.op, node.inputs);
    replacement.inputs[0] = x;
    replacement.inputs[1] = draft.add(PointwiseOp{Function::mul}, {node.inputs[1], gate});
    return replacement;
  }
  return std::nullopt;
}

}  // namespace hone::impl
