#include "partition/rewrite/rewrite.h"

#include <algorithm>

#include "partition/rewrite/rules.h"

namespace hone::impl {
namespace {

std::vector<RewriteRule> rewrite_rules(const PartitionRules& rules) {
  std::vector<RewriteRule> all{as_matrix_product};
  if (!rules.keeps_quantized) all.insert(all.end(), {pool_as_reals, widen_grouped_weights});
  if (!rules.fuse) return all;
  if (rules.keeps_quantized)
    all.insert(all.end(), {prefer_byte_type, tabulate, average_integers, dequantize_privately, sink_dequantize,
                           drop_round_trip, recognise_integer_product});
  all.insert(all.end(), {decide_comparison, drop_neutral_operand});
  all.insert(all.end(), {fold_scalars, simplify_powers, recognise_activation, recognise_layer_norm,
                         recognise_group_norm, join_reshapes, absorb_padding, hoist_activation, hoist_over_broadcast});
  all.push_back(extend_concatenation);
  if (rules.has_attention) all.insert(all.end(), {recognise_attention, share_key_heads});
  return all;
}

// Whether the node's output is its input.
bool changes_nothing(const GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  if (const auto* activation = pointwise_as<Pointwise>(&node)) return *activation == Activation::none;
  const bool only_converts = pointwise_as<Cast>(&node) != nullptr || op_as<ReshapeOp>(&node) != nullptr ||
                             op_as<BroadcastOp>(&node) != nullptr || op_as<PadOp>(&node) != nullptr;
  return only_converts && draft.type_of(node.inputs[0]) == result.type &&
         draft.shape_of(node.inputs[0]) == result.shape;
}

TensorId add_rewritten(GraphDraft& draft, GraphNode node, const GraphTensor& result,
                       const std::vector<RewriteRule>& rules) {
  for (auto rule = rules.begin(); rule != rules.end();) {
    if (changes_nothing(draft, node, result)) return node.inputs[0];
    std::optional<GraphNode> replacement = (*rule)(draft, node, result);
    rule = replacement ? rules.begin() : rule + 1;
    if (replacement) node = std::move(*replacement);
  }
  return draft.graph().add(std::move(node.op), std::move(node.inputs), result.name);
}

// The sizes that `given` needs to be equal become one.
Graph copy_by_rules(const Graph& graph, const std::vector<RewriteRule>& rules, const Graph& given, GraphDraft draft) {
  const Dataflow flow(graph);
  std::vector<TensorId> renamed(graph.tensors().size());
  const auto rename = [&](TensorId tensor, TensorId in_draft) {
    renamed[tensor] = in_draft;
    if (flow.sole_reader(tensor) == nullptr) draft.mark_shared(in_draft);
  };
  draft.graph().adopt_sizes(given);
  for (const Port& port : graph.ports()) {
    const GraphTensor& tensor = graph.tensor(port.tensor);
    const TensorType& type = tensor;
    if (port.role == Role::input)
      rename(port.tensor, draft.graph().add_input(tensor.name, type, {port.strides, port.uid}));
    if (port.role == Role::constant)
      rename(port.tensor, draft.graph().add_constant(tensor.name, type, {port.strides, port.uid}));
  }
  for (const GraphNode& original : graph.nodes()) {
    if (!flow.is_live(original)) continue;
    GraphNode node = node_of(original.op, original.inputs);
    for (TensorId& input : node.inputs) input = renamed[input];
    if (original.outputs.size() == 1) {
      rename(original.outputs[0], add_rewritten(draft, std::move(node), graph.tensor(original.outputs[0]), rules));
      continue;
    }
    std::vector<std::string> names(original.outputs.size());
    std::ranges::transform(original.outputs, names.begin(), [&](TensorId output) { return graph.tensor(output).name; });
    const std::vector<TensorId> outputs =
        draft.graph().add_node(std::move(node.op), std::move(node.inputs), std::move(names));
    for (size_t i = 0; i < outputs.size(); ++i) rename(original.outputs[i], outputs[i]);
  }
  for (const Port& port : graph.ports()) {
    if (port.role == Role::output) draft.graph().add_output(renamed[port.tensor], port.name, {port.strides, port.uid});
  }
  return std::move(draft.graph());
}

}  // namespace

Graph rewrite(const Graph& graph, const PartitionRules& rules) {
  if (graph.sizes().empty()) return copy_by_rules(graph, rewrite_rules(rules), graph, GraphDraft(rules));
  // The rules compare the draft's shapes with those of the graph that is copied, so these must be in the same terms.
  return copy_by_rules(copy_by_rules(graph, {}, graph, GraphDraft(rules)), rewrite_rules(rules), graph,
                       GraphDraft(rules));
}

}  // namespace hone::impl
