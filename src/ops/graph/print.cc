// Writes a graph's lines in the order in which it was built.
#include "base/fail.h"
#include "base/limits.h"
#include "ops/graph/definition.h"
#include "ops/graph/line.h"
#include "ops/graph/text.h"

namespace hone::impl {
namespace {

std::string tensor_word(const Graph& graph, TensorId id) {
  const std::string word = as_word(graph.tensor(id).name);
  // A reader drops a byte-order mark at the start of a line.
  return word.starts_with("\xEF\xBB\xBF") ? "\"\"" + word : word;
}

std::string port_line(const Graph& graph, const Port& port) {
  GraphTensor tensor = graph.tensor(port.tensor);
  Attributes keys;
  if (port.role == Role::output) {
    std::string name = port.name;
    keys.optional("name", name, tensor.name);
  } else {
    keys.required("shape", tensor.shape);
    keys.optional("dtype", tensor.type, Type::f32);
  }
  PortOptions options{port.strides, port.uid};
  port_attributes(options, tensor.shape, keys);
  const std::string name = tensor_word(graph, port.tensor);
  if (port.role == Role::output) return fmt::format("output {}{}\n", name, keys.text());
  return fmt::format("{} = {}{}\n", name, port.role == Role::input ? "input" : "constant", keys.text());
}

std::string node_line(const Graph& graph, const GraphNode& node) {
  std::string line;
  for (const TensorId id : node.outputs) line += tensor_word(graph, id) + ' ';
  line += "= " + keyword_of(node.op);
  for (const TensorId id : node.inputs) line += ' ' + tensor_word(graph, id);
  Op op = node.op;
  Attributes keys;
  visit_attributes(op, keys);
  line += keys.text();
  if (line.size() > kMostLineBytes)
    invalid("{}: its text is over {} MiB, the limit for a line", graph.label_of(node), kMostLineBytes >> 20U);
  return line + '\n';
}

}  // namespace

std::string graph_text(const Graph& graph) {
  std::string text = "graph\n";
  for (const NamedSize& size : graph.sizes()) {
    text += fmt::format("size {}={}\n", size.name, size_text(size.least, size.most));
  }
  auto port = graph.ports().begin();
  for (TensorId id = 0; id < graph.tensors().size(); ++id) {
    if (const std::optional<size_t> producer = graph.tensor(id).producer) {
      const GraphNode& node = graph.nodes()[*producer];
      if (node.outputs[0] == id) text += node_line(graph, node);
      continue;
    }
    // Outputs that were added before this input or constant stay before it.
    do text += port_line(graph, *port);
    while ((port++)->role == Role::output);
  }
  for (; port != graph.ports().end(); ++port) text += port_line(graph, *port);
  return text;
}

}  // namespace hone::impl
