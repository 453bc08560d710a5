// The rule for concatenations that grow.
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

}  // namespace hone::impl
