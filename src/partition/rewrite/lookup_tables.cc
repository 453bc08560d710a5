// A function from one quantised tensor to another has only 256 values, which can be computed beforehand.
#include <algorithm>
#include <map>

#include "partition/rewrite/rules.h"

namespace hone::impl {
namespace {

constexpr int64_t kTableSize = 256;

// The nodes that compute a tensor, element by element, from scalar literals and from one tensor of bytes.
class ByteFunction {
 public:
  explicit ByteFunction(GraphDraft& draft) : draft_(draft) {}

  // Whether the quantised tensor is such a function, and one that is more than a change of scale.
  bool gives(TensorId integers) {
    for (std::vector pending{integers}; !pending.empty();) {
      const TensorId tensor = pending.back();
      pending.pop_back();
      if (!visit(tensor, tensor == integers, pending)) return false;
    }
    return source_ && needs_table_;
  }

  TensorId looked_up(TensorId integers) {
    LiteralOp all{draft_.type_of(*source_), {kTableSize}, std::vector<std::byte>(kTableSize)};
    for (size_t i = 0; i < all.bytes.size(); ++i) all.bytes[i] = std::byte(i);
    std::map<TensorId, TensorId> of_all{{*source_, draft_.add(std::move(all), {})}};
    for (auto [output, node] : nodes_) {
      for (TensorId& input : node.inputs) input = of_all.contains(input) ? of_all[input] : input;
      of_all[output] = draft_.add(std::move(node.op), std::move(node.inputs));
    }
    // A negative index counts from the end, which is where its byte is.
    return draft_.add(GatherOp{}, {of_all.at(integers), draft_.add(PointwiseOp{Cast{Type::s32}}, {*source_})});
  }

 private:
  // Adds the inputs that are still to be looked at to `pending`.
  bool visit(TensorId tensor, bool is_result, std::vector<TensorId>& pending) {
    constexpr size_t kMostNodes = 32;
    const GraphNode* node = draft_.producer(tensor);
    if (nodes_.contains(tensor) || (op_as<LiteralOp>(node) != nullptr && draft_.shape_of(tensor).empty())) return true;
    const bool is_table = op_as<GatherOp>(node) != nullptr && draft_.is_twin(tensor);
    if (is_byte(draft_.type_of(tensor)) && !is_result && !is_table)
      return std::exchange(source_, tensor).value_or(tensor) == tensor;
    const bool converts = op_as<QuantizeOp>(node) != nullptr || op_as<DequantizeOp>(node) != nullptr;
    if ((!converts && !is_table && op_as<PointwiseOp>(node) == nullptr) || nodes_.size() == kMostNodes) return false;
    const auto* activation = pointwise_as<Pointwise>(node);
    needs_table_ = needs_table_ || (!converts && (activation == nullptr || !activation->profile().is_clamp));
    nodes_.emplace(tensor, *node);
    pending.insert(pending.end(), node->inputs.begin() + (is_table ? 1 : 0), node->inputs.end());
    return true;
  }

  GraphDraft& draft_;
  std::map<TensorId, GraphNode> nodes_;  // By their outputs, and so in running order.
  std::optional<TensorId> source_;
  bool needs_table_ = false;  // Whether it does more than rescale and clamp.
};

}  // namespace

std::optional<GraphNode> tabulate(GraphDraft& draft, const GraphNode& node, const TensorType& /*result*/) {
  if (op_as<DequantizeOp>(&node) == nullptr || op_as<QuantizeOp>(draft.producer(node.inputs[0])) == nullptr)
    return std::nullopt;
  const TensorId integers = node.inputs[0];
  ByteFunction function(draft);
  if (!function.gives(integers)) return std::nullopt;
  return node_of(
      node.op, {draft.twin_of(integers, [&] { return function.looked_up(integers); }), node.inputs[1], node.inputs[2]});
}

}  // namespace hone::impl
