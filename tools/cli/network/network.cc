#include "tools/cli/network/network.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "ops/graph/typical_sizes.h"
#include "ops/ranges.h"

namespace hone::impl::cli {
namespace {

// The value that an axis of some array gives the named size. That axis is the size itself, or a sum or a multiple of
// it.
std::optional<int64_t> size_in_arrays(const Graph& graph, size_t index, const onnx_reader::InputShapes& shapes) {
  const Size named(graph.sizes()[index], index);
  for (const Port& port : graph.ports()) {
    const auto array = shapes.find(port.name);
    const Shape& shape = graph.tensor(port.tensor).shape;
    if (port.role != Role::input || array == shapes.end() || array->second.size() != shape.size()) continue;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const SizeValues zeros(graph.sizes().size(), 0);
      const int64_t offset = shape[axis].at(zeros), factor = (shape[axis] - offset).common_factor();
      if (factor != 0 && shape[axis] == named * factor + offset) return (array->second[axis] - offset) / factor;
    }
  }
  return std::nullopt;
}

}  // namespace

Network::Network(std::string source, std::shared_ptr<const onnx_reader::Model> model, onnx_reader::SymbolicSizes sizes)
    : source_(std::move(source)), model_(std::move(model)), sizes_(std::move(sizes)) {}

Network::Network(std::string source, Graph graph, onnx_reader::SymbolicSizes sizes)
    : source_(std::move(source)), graph_(std::move(graph)), sizes_(std::move(sizes)) {}

std::vector<std::string> Network::port_names(bool outputs) const {
  if (model_) return model_->ports(outputs ? Role::output : Role::input);
  std::vector<std::string> names;
  for (const Port& port : graph_->ports()) {
    if ((port.role == Role::output) == outputs) names.push_back(port.name);
  }
  return names;
}

translation::Translation Network::translate(const onnx_reader::InputShapes& shapes, translation::Halves halves) const {
  return model_ ? model_->graph(sizes_, shapes, halves) : translation::Translation{*graph_};
}

SizeValues Network::choose_sizes(const Graph& graph, const onnx_reader::InputShapes& shapes,
                                 int64_t NamedSize::*end) const {
  const SizeValues typical = typical_sizes(graph);
  SizeValues values;
  for (const NamedSize& size : graph.sizes()) {
    const auto given = sizes_.find(size.name);
    const bool is_given = graph_ && given != sizes_.end();
    if (is_given && given->second.least != given->second.most)
      invalid("--dim {}: a graph's text states its own ranges, so give a single size", size.name);
    const std::optional<int64_t> value = is_given ? given->second.least : size_in_arrays(graph, values.size(), shapes);
    values.push_back(value.value_or(size.*end == kOpenEnd ? typical[values.size()] : size.*end));
  }
  at_place(source_, [&] { graph.require_valid(values); });
  return values;
}

void Network::warn_of_unknown_sizes() const {
  std::set<std::string> symbols;
  if (model_) symbols = model_->symbols();
  for (size_t i = 0; graph_ && i < graph_->sizes().size(); ++i) symbols.insert(graph_->sizes()[i].name);
  for (const auto& [symbol, range] : sizes_) {
    if (!symbols.contains(symbol)) warn(onnx_reader::unknown_size_text(source_, symbol, range, symbols));
  }
}

}  // namespace hone::impl::cli
