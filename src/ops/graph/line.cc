#include "ops/graph/line.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "ops/graph/definition.h"
#include "ops/graph/text.h"

namespace hone::impl {

void port_attributes(PortOptions& options, const Shape& shape, Attributes& keys) {
  enum class PortLayout { nchw, nhwc };
  constexpr std::array<std::string_view, 2> kNames{"nchw", "nhwc"};
  PortLayout layout = PortLayout::nchw;
  if (!keys.is_reading()) {
    const bool is_dense = options.strides == dense_strides(shape);
    if (!is_dense && shape.size() >= 3 && options.strides == channels_last_strides(shape)) layout = PortLayout::nhwc;
    if (is_dense || layout == PortLayout::nhwc) options.strides.clear();
  }
  keys.optional("strides", options.strides);
  keys.choice("layout", layout, kNames);
  std::optional<int64_t> uid = options.uid;
  keys.optional("uid", uid);
  if (!keys.is_reading()) return;
  if (uid && *uid <= 0) invalid("a uid must be positive, not {}", *uid);
  options.uid = uid.value_or(options.uid);
  if (layout == PortLayout::nchw) return;
  if (!options.strides.empty()) invalid("give either strides or a layout");
  options.strides = channels_last_strides(shape);
}

namespace {

std::string line_label(std::string_view keyword, std::span<const std::string> names) {
  const bool is_named = !names.empty() && !names[0].empty();
  return is_named ? fmt::format("{} '{}'", printable(keyword), printable(names[0])) : printable(keyword);
}

TensorId add_source_line(Graph& graph, const GraphLine& line, size_t inputs) {
  const bool is_constant = line.keyword == "constant";
  TensorType type;
  PortOptions options{.uid = line.uid};
  at_place(line_label(line.keyword, line.names), [&] {
    if (inputs != 0) invalid("it takes no inputs, not {}", inputs);
    if (line.names.size() > 1) invalid("it has 1 output, not {}", line.names.size());
    Attributes keys(line.attributes, graph.sizes());
    // No name can stand in the shape of a constant, so it may be written as 64x3x7x7.
    const auto is_joined_by_x = [](const std::string& word) {
      return word.starts_with("shape=") && word.find_first_not_of("0123456789x", 6) == std::string::npos;
    };
    if (is_constant && std::ranges::any_of(line.attributes, is_joined_by_x)) {
      std::vector<int64_t> extents;
      keys.required("shape", extents);
      type.shape.assign(extents.begin(), extents.end());
    } else {
      keys.required("shape", type.shape);
    }
    keys.optional("dtype", type.type, Type::f32);
    port_attributes(options, type.shape, keys);
    keys.finish(line.keyword);
  });
  const std::string name = line.names.empty() ? "" : line.names[0];
  return is_constant ? graph.add_constant(name, type, options) : graph.add_input(name, type, options);
}

}  // namespace

std::vector<TensorId> add_line(Graph& graph, const GraphLine& line, std::vector<TensorId> inputs) {
  if (line.keyword == "input" || line.keyword == "constant") return {add_source_line(graph, line, inputs.size())};
  Op op = op_named(line.keyword);
  at_place(line_label(line.keyword, line.names), [&] {
    const bool has_input = !inputs.empty() && inputs[0] < graph.tensors().size();
    Attributes keys(line.attributes, graph.sizes(), has_input ? &graph.tensor(inputs[0]).shape : nullptr);
    visit_attributes(op, keys);
    keys.finish(line.keyword);
  });
  return graph.add_node(std::move(op), std::move(inputs), line.names);
}

int64_t add_output_line(Graph& graph, const GraphLine& line, TensorId tensor) {
  if (tensor >= graph.tensors().size()) invalid("output: this is no tensor of the graph");
  std::string name;
  PortOptions options{.uid = line.uid};
  at_place(line_label("output", {&graph.tensor(tensor).name, 1}), [&] {
    Attributes keys(line.attributes, graph.sizes());
    keys.optional("name", name);
    port_attributes(options, graph.tensor(tensor).shape, keys);
    keys.finish("output");
  });
  return graph.add_output(tensor, std::move(name), std::move(options));
}

std::vector<TensorId> add_from_text(Graph& graph, std::string_view keyword, std::vector<TensorId> inputs,
                                    std::string_view attributes, std::vector<std::string> names) {
  std::vector<std::string> words = at_place(line_label(keyword, names), [&] { return split_words(attributes); });
  return add_line(graph, {std::string(keyword), std::move(names), std::move(words)}, std::move(inputs));
}

int64_t add_output_from_text(Graph& graph, TensorId tensor, std::string_view attributes) {
  return add_output_line(graph, {"output", {}, at_place("output", [&] { return split_words(attributes); })}, tensor);
}

}  // namespace hone::impl
