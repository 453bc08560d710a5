#include "partition/dataflow.h"

#include <algorithm>

namespace hone::impl {
namespace {

// A slice of a fixed shape may still begin at a place that varies, and a padding of a fixed total may move its image.
bool has_fixed_attributes(const GraphNode& node) {
  if (const auto* slice = op_as<SliceOp>(&node)) return slice->begin.value_or(0).fixed().has_value();
  if (const auto* iota = op_as<IotaOp>(&node)) return counts_to_literal(*iota);
  const auto* pad = op_as<PadOp>(&node);
  return pad == nullptr || is_fixed(pad->before);
}

}  // namespace

const GraphNode* producer_of(const Graph& graph, TensorId tensor) {
  const std::optional<size_t> producer = graph.tensor(tensor).producer;
  return producer ? &graph.nodes()[*producer] : nullptr;
}

std::optional<double> scalar_of(const Graph& graph, TensorId tensor) {
  const auto* literal = op_as<LiteralOp>(producer_of(graph, tensor));
  if (literal == nullptr || is_integer(literal->type) || product(graph.tensor(tensor).shape) != 1) return std::nullopt;
  return load_part(literal->type, literal->bytes.data(), 0);
}

std::optional<int64_t> integer_of(const Graph& graph, TensorId tensor) {
  const auto* literal = op_as<LiteralOp>(producer_of(graph, tensor));
  if (literal == nullptr || !is_byte(literal->type) || !literal->extents.empty()) return std::nullopt;
  return int64_t(load_part(literal->type, literal->bytes.data(), 0));
}

bool broadcasts_to(const Shape& shape, const Shape& wider) {
  return shape.size() <= wider.size() && std::equal(shape.rbegin(), shape.rend(), wider.rbegin(),
                                                    [](const Size& a, const Size& b) { return a == 1 || a == b; });
}

bool counts_to_literal(const IotaOp& iota) {
  constexpr int64_t kMostNumbers = int64_t{1} << 24;
  return is_fixed({iota.start, iota.count}) && iota.count.most() <= kMostNumbers;
}

Dataflow::Dataflow(const Graph& graph) : graph_(graph), tensors_(graph.tensors().size()), live_(graph.nodes().size()) {
  std::vector<bool> needed(tensors_.size());
  for (const Port& port : graph.ports()) {
    Uses& uses = tensors_[port.tensor];
    if (port.role == Role::constant) uses.constant = true;
    if (port.role != Role::output) continue;
    needed[port.tensor] = true;
    if (uses.output == nullptr) uses.output = &port;
  }
  for (size_t i = live_.size(); i-- > 0;) {
    const GraphNode& node = graph.nodes()[i];
    live_[i] = std::ranges::any_of(node.outputs, [&](TensorId output) { return bool(needed[output]); });
    if (!live_[i]) continue;
    for (const TensorId input : node.inputs) needed[input] = true;
  }
  for (const GraphNode& node : graph.nodes()) {
    if (!is_live(node)) continue;
    for (const TensorId input : node.inputs) tensors_[input].readers.push_back(&node);
    const bool constant =
        has_fixed_attributes(node) &&
        std::ranges::all_of(node.inputs, [&](TensorId input) { return is_constant(input); }) &&
        std::ranges::all_of(node.outputs, [&](TensorId output) { return is_fixed(graph.tensor(output).shape); });
    for (const TensorId output : node.outputs) tensors_[output].constant = constant;
  }
}

const GraphNode* Dataflow::sole_reader(TensorId tensor) const {
  const Uses& uses = tensors_[tensor];
  return uses.readers.size() == 1 && uses.output == nullptr ? uses.readers[0] : nullptr;
}

}  // namespace hone::impl
