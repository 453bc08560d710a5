#include "graph/random_graphs.h"

#include <algorithm>

#include "graph/graph_maker.h"
#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

constexpr int kMostAttempts = 1000;

// The pointwise operations have most of the keywords, but should not be most of a graph.
std::string random_keyword(GraphMaker& maker) {
  if (maker.chance(25))
    return maker.one_of(
        {"reshape", "transpose", "slice", "split", "concat", "broadcast", "cast", "select", "add", "mul"});
  if (maker.chance(8)) return maker.activation();
  const bool wants_pointwise = maker.chance(35);
  for (;;) {
    const std::string_view keyword = op_keywords()[maker.number(0, std::ssize(op_keywords()) - 1)];
    if (std::holds_alternative<PointwiseOp>(op_named(keyword)) == wants_pointwise) return std::string(keyword);
  }
}

void add_random_step(GraphMaker& maker, const std::function<void()>& step) {
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    if (maker.attempt(step)) return;
  }
  invalid("the recipe allows no such graph");
}

// What these outputs need of a graph, in which the tensor `cut` has become an input.
Graph part_of(const Graph& graph, const std::vector<Port>& outputs, std::optional<TensorId> cut = {}) {
  std::vector<bool> is_needed(graph.tensors().size());
  const auto is_kept = [&](const GraphNode& node) {
    return std::ranges::any_of(node.outputs, [&](TensorId x) { return is_needed[x] && x != cut; });
  };
  for (const Port& port : outputs) is_needed[port.tensor] = true;
  for (size_t i = graph.nodes().size(); i-- > 0;) {
    for (const TensorId x : graph.nodes()[i].inputs) is_needed[x] = is_needed[x] || is_kept(graph.nodes()[i]);
  }
  Graph part;
  std::vector<TensorId> moved(is_needed.size());
  for (const NamedSize& size : graph.sizes()) part.add_size(size);
  int64_t uid = 0;
  for (const Port& port : graph.ports()) {
    uid = std::max(uid, port.uid);
    if (port.role == Role::output || !is_needed[port.tensor]) continue;
    const auto add = port.role == Role::input ? &Graph::add_input : &Graph::add_constant;
    moved[port.tensor] = (part.*add)(port.name, graph.tensor(port.tensor), {port.strides, port.uid});
  }
  if (cut && is_needed[*cut])
    moved[*cut] = part.add_input(graph.tensor(*cut).name, graph.tensor(*cut), {.uid = uid + 1});
  for (const GraphNode& node : graph.nodes()) {
    if (!is_kept(node)) continue;
    std::vector<TensorId> inputs;
    std::vector<std::string> names;
    inputs.reserve(node.inputs.size());
    names.reserve(node.outputs.size());
    for (const TensorId x : node.inputs) inputs.push_back(moved[x]);
    for (const TensorId x : node.outputs) names.push_back(x == cut ? "" : graph.tensor(x).name);
    const std::vector<TensorId> results = part.add_node(node.op, inputs, names);
    for (size_t i = 0; i < results.size(); ++i) {
      if (node.outputs[i] != cut) moved[node.outputs[i]] = results[i];
    }
  }
  for (const Port& port : outputs) part.add_output(moved[port.tensor], "", {port.strides});
  return part;
}

std::vector<Graph> smaller_parts(const Graph& graph) {
  std::vector<Port> outputs = graph.ports();
  std::erase_if(outputs, [](const Port& port) { return port.role != Role::output; });
  std::vector<Graph> parts;
  parts.reserve(2 * graph.tensors().size() + outputs.size());
  for (TensorId x = 0; x < graph.tensors().size(); ++x) parts.push_back(part_of(graph, {{0, Role::output, "", x, {}}}));
  for (size_t i = 0; i < outputs.size() && outputs.size() > 1; ++i) {
    std::vector<Port> fewer = outputs;
    fewer.erase(fewer.begin() + ptrdiff_t(i));
    parts.push_back(part_of(graph, fewer));
  }
  for (TensorId x = graph.tensors().size(); x-- > 0;) {
    if (graph.tensor(x).producer) parts.push_back(part_of(graph, outputs, x));
  }
  const auto weight = [](const Graph& each) { return std::pair(each.nodes().size(), each.ports().size()); };
  std::erase_if(parts, [&](const Graph& part) { return weight(part) >= weight(graph); });
  return parts;
}

}  // namespace

Graph random_graph(uint64_t seed, const GraphRecipe& recipe) {
  GraphMaker maker(seed, recipe);
  for (int64_t steps = maker.number(1, recipe.steps); steps > 0; --steps) {
    const bool is_pattern = maker.chance(35);
    // A recipe may allow no pattern.
    add_random_step(maker, [&] {
      if (is_pattern && maker.chance(12)) return add_random_quantized_layers(maker);
      if (is_pattern && maker.chance(90)) return add_random_pattern(maker);
      add_random_operation(maker, random_keyword(maker));
    });
  }
  return maker.finish();
}

Graph random_operation(uint64_t seed, std::string_view keyword, const GraphRecipe& recipe) {
  GraphMaker maker(seed, recipe);
  add_random_step(maker, [&] { add_random_operation(maker, keyword); });
  return maker.finish();
}

SizeValues random_sizes(const Graph& graph, uint64_t seed) {
  SizeValues values(graph.sizes().size());
  for (uint64_t bits = scrambled(seed + 1);;) {
    for (size_t i = 0; i < values.size(); ++i) {
      const auto& [name, least, most] = graph.sizes()[i];
      bits = scrambled(bits + 1);
      values[i] = bits % 4 == 0 ? least : bits % 4 == 1 ? most : least + int64_t(bits / 4 % uint64_t(most - least + 1));
    }
    try {
      graph.require_valid(values);
      return values;
    } catch (const Error&) {
      continue;
    }
  }
}

Graph shrunk(Graph graph, const std::function<bool(const Graph&)>& fails) {
  for (;;) {
    std::vector<Graph> parts = smaller_parts(graph);
    const auto smaller = std::ranges::find_if(parts, fails);
    if (smaller == parts.end()) return graph;
    graph = std::move(*smaller);
  }
}

}  // namespace hone::impl
