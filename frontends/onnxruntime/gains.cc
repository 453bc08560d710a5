#include "frontends/onnxruntime/gains.h"

#include <algorithm>
#include <array>

namespace hone::impl::provider {
namespace {

// The named sizes are not known yet. What counts is a ratio, which depends little on them.
constexpr int64_t kAssumedSize = 128;

double elements_in(const Graph& graph, TensorId id, size_t first_axis = 0) {
  SizeValues sizes;
  for (const NamedSize& size : graph.sizes()) sizes.push_back(std::clamp(kAssumedSize, size.least, size.most));
  const Shape& shape = graph.tensor(id).shape;
  double elements = 1;
  for (size_t axis = first_axis; axis < shape.size(); ++axis)
    elements *= double(std::max<int64_t>(shape[axis].at(sizes), 0));
  return elements;
}

double multiply_adds_of(const Graph& graph, const GraphNode& node) {
  const auto last_size = [&](TensorId id) { return elements_in(graph, id, graph.tensor(id).shape.size() - 1); };
  if (const auto* conv = std::get_if<ConvOp>(&node.op))
    return elements_in(graph, conv->transposed ? node.inputs[0] : node.outputs[0]) *
           elements_in(graph, node.inputs[1], 1);
  if (std::holds_alternative<IntegerConvOp>(node.op))
    return elements_in(graph, node.outputs[0]) * elements_in(graph, node.inputs[1], 1);
  if (std::holds_alternative<MatmulOp>(node.op) || std::holds_alternative<IntegerMatmulOp>(node.op) ||
      std::holds_alternative<GroupedMatmulOp>(node.op))
    return elements_in(graph, node.outputs[0]) * last_size(node.inputs[0]);
  if (!std::holds_alternative<AttentionOp>(node.op)) return 0;
  const double keys = elements_in(graph, node.inputs[1], 2) / std::max(last_size(node.inputs[1]), 1.0);
  return (elements_in(graph, node.inputs[0]) + elements_in(graph, node.outputs[0])) * keys;
}

}  // namespace

bool host_may_refuse(const HostGraph& graph, const HostNode& node) {
  const auto is_refused = [&](const std::string& name) {
    const int element = name.empty() ? 0 : graph.declarations.at(name).element;
    return element == ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16 ||
           (element == ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE && node.source.op.starts_with("Conv"));
  };
  return std::ranges::any_of(node.reads, is_refused) || std::ranges::any_of(node.source.outputs, is_refused);
}

std::optional<std::string> hosts_advantage(const HostGraph& graph, const HostNode& node) {
  constexpr std::array<std::string_view, 6> kInSeveralPasses{"ArgMax", "ArgMin",  "CumProd",
                                                             "CumSum", "Hardmax", "OneHot"};
  constexpr size_t kLargeTable = 1 << 20;
  const std::string& op = node.source.op;
  if (std::ranges::count(kInSeveralPasses, op) > 0) return "hone takes several passes over memory for it";
  const auto table = op == "Gather" ? graph.weights.find(node.source.inputs.at(0)) : graph.weights.end();
  if (table != graph.weights.end() && bytes_in(table->second) >= kLargeTable)
    return "the host looks up as fast, and hone would have to copy the table";
  return std::nullopt;
}

std::optional<std::string> hosts_advantage(const Graph& region, std::span<const int64_t> border) {
  // At a border, a tensor goes through memory once more, often into another layout, and no fusion reaches across. A
  // byte takes about as long as 3 multiply-adds, and hone counts on saving only a sixth of those.
  constexpr double kForEachByte = 18, kForEachTensor = 1e5;
  double work = 0, needed = 0;
  for (const GraphNode& node : region.nodes()) work += multiply_adds_of(region, node);
  // Taking such a region could also break the host's own fusions.
  if (work == 0) return "without a convolution or a product, hone would gain nothing";
  for (const int64_t uid : border) {
    const TensorId id = region.find_port(uid)->tensor;
    needed += kForEachTensor + kForEachByte * elements_in(region, id) * double(bytes_of(region.tensor(id).type, 1));
  }
  if (work < needed) return "its convolutions and products are too small to pay for its borders with the host's nodes";
  return std::nullopt;
}

}  // namespace hone::impl::provider
