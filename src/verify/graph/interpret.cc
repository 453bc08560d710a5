#include "verify/graph/interpret.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "ops/graph/reference.h"

namespace hone::impl {

std::map<int64_t, Array> interpret(const Graph& graph, const SizeValues& sizes,
                                   const std::function<Array(const Port&)>& elements_of,
                                   const ParallelFor& parallel_for, bool permits_int8) {
  graph.require_valid(sizes);
  std::vector<Array> arrays(graph.tensors().size());
  std::vector<const Port*> unread(arrays.size());
  // Only what an output depends on has uses, and is computed.
  std::vector<size_t> uses(arrays.size());
  const auto is_needed = [&](const GraphNode& node) {
    return std::ranges::any_of(node.outputs, [&](TensorId id) { return uses[id] > 0; });
  };
  for (const Port& port : graph.ports()) {
    if (port.role == Role::output) {
      ++uses[port.tensor];
    } else {
      unread[port.tensor] = &port;
    }
  }
  for (size_t i = graph.nodes().size(); i-- > 0;) {
    if (!is_needed(graph.nodes()[i])) continue;
    for (const TensorId id : graph.nodes()[i].inputs) ++uses[id];
  }
  const auto array_of = [&](TensorId id) -> const Array& {
    if (unread[id] != nullptr) arrays[id] = elements_of(*std::exchange(unread[id], nullptr));
    return arrays[id];
  };

  for (const GraphNode& node : graph.nodes()) {
    if (!is_needed(node)) continue;
    std::vector<Array> outputs;
    for (const TensorId id : node.outputs) {
      Array& output = outputs.emplace_back(Array{graph.tensor(id).type, evaluate(graph.tensor(id).shape, sizes)});
      output.elements.resize(output.count_from(0));
    }
    ReferenceCall call{{}, outputs, sizes, parallel_for};
    for (const TensorId id : node.inputs) call.inputs.push_back(&array_of(id));
    if (std::ranges::any_of(outputs, [](const Array& output) { return !output.elements.empty(); })) {
      Op permitted = node.op;
      if (auto* grouped = std::get_if<GroupedMatmulOp>(&permitted)) grouped->int8 |= permits_int8;
      at_place(graph.label_of(node),
               [&] { std::visit([&](const auto& op) { op_reference(op).compute(op, call); }, permitted); });
    }
    for (size_t i = 0; i < outputs.size(); ++i) arrays[node.outputs[i]] = std::move(outputs[i]);
    for (const TensorId id : node.inputs) {
      if (--uses[id] == 0) arrays[id] = {};
    }
  }

  std::map<int64_t, Array> results;
  for (const Port& port : graph.ports()) {
    if (port.role == Role::output) results[port.uid] = array_of(port.tensor);
  }
  return results;
}

void for_each_offset(const Graph& graph, const SizeValues& sizes, const Port& port,
                     const std::function<void(int64_t)>& visit) {
  const std::vector<int64_t> strides = evaluate(port.strides, sizes);
  for_each_index(evaluate(graph.tensor(port.tensor).shape, sizes), [&](const Indices& index) {
    visit(std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0}));
  });
}

Array read_port(const Graph& graph, const SizeValues& sizes, const Port& port, const void* data) {
  Array array{graph.tensor(port.tensor).type, evaluate(graph.tensor(port.tensor).shape, sizes)};
  array.elements.reserve(array.count_from(0));
  for_each_offset(graph, sizes, port,
                  [&](int64_t offset) { array.elements.push_back(load_element(array.type, data, offset)); });
  return array;
}

size_t port_bytes(const Graph& graph, const SizeValues& sizes, const Port& port) {
  const GraphTensor& tensor = graph.tensor(port.tensor);
  int64_t span = 1;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const int64_t extent = tensor.shape[axis].at(sizes);
    if (extent == 0) return 0;
    span += (extent - 1) * port.strides[axis].at(sizes);
  }
  return size_t(bytes_of(tensor.type, span));
}

}  // namespace hone::impl
