// The rules of rewriting. The new graph is built node by node, and each rule is offered the node that is about to be
// added. It looks back at the producers of that node's inputs, which have been rewritten already.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "partition/dataflow.h"
#include "partition/partition.h"

namespace hone::impl {

// The graph so far. A rule may add nodes to it, and those that it leaves unused are dead.
class GraphDraft {
 public:
  explicit GraphDraft(const PartitionRules& rules) : rules_(rules) {}

  const PartitionRules& rules() const { return rules_; }
  Graph& graph() { return graph_; }
  TensorId add(Op op, std::vector<TensorId> inputs) { return graph_.add(std::move(op), std::move(inputs)); }
  TensorId reshaped(TensorId tensor, const Shape& shape) {
    return shape == shape_of(tensor) ? tensor : add(ReshapeOp{shape}, {tensor});
  }

  Type type_of(TensorId tensor) const { return graph_.tensor(tensor).type; }
  // This and the next are valid until a node is added.
  const Shape& shape_of(TensorId tensor) const { return graph_.tensor(tensor).shape; }
  const GraphNode* producer(TensorId tensor) const { return producer_of(graph_, tensor); }
  // Null if the tensor is needed elsewhere too, so that a rule which took its producer in would repeat that work.
  const GraphNode* private_producer(TensorId tensor) const { return is_shared(tensor) ? nullptr : producer(tensor); }
  std::optional<double> scalar(TensorId tensor) const { return scalar_of(graph_, tensor); }
  std::optional<int64_t> integer(TensorId tensor) const { return integer_of(graph_, tensor); }
  // If the node applies this commutative function to a scalar literal, its other operand and that number.
  std::optional<std::pair<TensorId, double>> with_scalar(const GraphNode* node, Function function) const {
    for (size_t i = 0; applies(node, function) && i < 2; ++i) {
      if (const std::optional<double> number = scalar(node->inputs[i])) return std::pair(node->inputs[1 - i], *number);
    }
    return std::nullopt;
  }

  bool is_shared(TensorId tensor) const { return tensor < shared_.size() && shared_[tensor]; }
  void mark_shared(TensorId tensor) {
    shared_.resize(graph_.tensors().size());
    shared_[tensor] = true;
  }

  // The tensor that `make` gives to stand in for a quantised one. All who ask share it.
  template <class Make>
  TensorId twin_of(TensorId tensor, const Make& make) {
    const auto known = twins_.find(tensor);
    return known != twins_.end() ? known->second : twins_[tensor] = *made_twins_.insert(make()).first;
  }
  bool is_twin(TensorId tensor) const { return made_twins_.contains(tensor); }

 private:
  const PartitionRules rules_;
  Graph graph_;
  std::map<TensorId, TensorId> twins_;
  std::set<TensorId> made_twins_;
  std::vector<bool> shared_;
};

// `node` has no outputs yet, and `result` is what its one output must be. A rule that applies returns the node to add
// in its place, which is then offered to the rules again.
using RewriteRule = std::optional<GraphNode> (*)(GraphDraft& draft, const GraphNode& node, const TensorType& result);

inline GraphNode node_of(Op op, std::vector<TensorId> inputs) { return {std::move(op), std::move(inputs), {}}; }

// simplify.cc

// A product with a vector becomes one of matrices, and one without terms becomes zeros. Lowering needs this rule.
std::optional<GraphNode> as_matrix_product(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// The arithmetic on scalar literals with which exports compute a scale.
std::optional<GraphNode> fold_scalars(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// Squares and cubes become products, and 1 / sqrt(x) one function.
std::optional<GraphNode> simplify_powers(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// A reshape of a reshape is one. So is a transposition of the last two axes between reshapes of the others.
std::optional<GraphNode> join_reshapes(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// Zeros round a convolution's image become its own padding.
std::optional<GraphNode> absorb_padding(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// An activation moves in front of a reshape or a transposition, where an epilogue can hold it.
std::optional<GraphNode> hoist_activation(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// A pointwise operation moves in front of a broadcast, so that a mask for each key is not computed for each query too.
std::optional<GraphNode> hoist_over_broadcast(GraphDraft& draft, const GraphNode& node, const TensorType& result);

// concatenations.cc

// A concatenation that starts with all the inputs of an earlier one takes that one's result in their place. The two
// then share their memory, so the features of a dense block are never copied.
std::optional<GraphNode> extend_concatenation(GraphDraft& draft, const GraphNode& node, const TensorType& result);

// activations.cc

// GELU in both forms, SiLU and hard swish, however their products and sums are arranged.
std::optional<GraphNode> recognise_activation(GraphDraft& draft, const GraphNode& node, const TensorType& result);

// known_values.cc

// Whether it follows from the graph's literals that every element has this value.
bool is_filled_with(const GraphDraft& draft, TensorId tensor, double value);
// A comparison that has one result for all elements becomes that result, broadcast.
std::optional<GraphNode> decide_comparison(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// Attention loses a mask that hides nothing, and a group norm a bias of 0 and a scale of 1.
std::optional<GraphNode> drop_neutral_operand(GraphDraft& draft, const GraphNode& node, const TensorType& result);

// norms.cc

// Layer and RMS norms, up to their scale and bias, which fusion adds.
std::optional<GraphNode> recognise_layer_norm(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// An instance norm between two reshapes, as exports spell a group norm.
std::optional<GraphNode> recognise_group_norm(GraphDraft& draft, const GraphNode& node, const TensorType& result);

// quantized.cc

// Reshapes, transpositions, slices, gathers and max pools move in front of `dequantize`.
std::optional<GraphNode> sink_dequantize(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// Quantising what was dequantised with the same scale and zero point changes nothing.
std::optional<GraphNode> drop_round_trip(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// What is quantised only to be dequantised gets the type of 8 bits that the device likes.
std::optional<GraphNode> prefer_byte_type(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// A product of dequantised factors becomes one of their integers, which is then scaled.
std::optional<GraphNode> recognise_integer_product(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// A mean of what was dequantised is that of the integers, dequantised.
std::optional<GraphNode> average_integers(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// A sum or a product of two dequantised tensors shares neither with other readers, so that it reads their bytes.
std::optional<GraphNode> dequantize_privately(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// These two are for devices that have no kernels for pools of 8 bits, or for grouped weights.
std::optional<GraphNode> pool_as_reals(GraphDraft& draft, const GraphNode& node, const TensorType& result);
std::optional<GraphNode> widen_grouped_weights(GraphDraft& draft, const GraphNode& node, const TensorType& result);

// lookup_tables.cc

// What is quantised, and is a function of one other quantised tensor, is looked up in a table.
std::optional<GraphNode> tabulate(GraphDraft& draft, const GraphNode& node, const TensorType& result);

// attention.cc

// softmax(q k^T * scale + mask) v.
std::optional<GraphNode> recognise_attention(GraphDraft& draft, const GraphNode& node, const TensorType& result);
// Keys and values whose heads were repeated for attention are read as they were.
std::optional<GraphNode> share_key_heads(GraphDraft& draft, const GraphNode& node, const TensorType& result);

}  // namespace hone::impl
