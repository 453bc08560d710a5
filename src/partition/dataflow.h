// Who reads each tensor of a graph, and which tensors are constant.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "ops/graph/graph.h"

namespace hone::impl {

// Null unless the node is such an operation.
template <class Kind>
const Kind* op_as(const GraphNode* node) {
  return node != nullptr ? std::get_if<Kind>(&node->op) : nullptr;
}

// Null unless the node is a pointwise operation of this kind: a Function, a Pointwise, a Select or a Cast.
template <class Kind>
const Kind* pointwise_as(const GraphNode* node) {
  const auto* op = op_as<PointwiseOp>(node);
  return op != nullptr ? std::get_if<Kind>(&op->function) : nullptr;
}

inline bool applies(const GraphNode* node, Function function) {
  const auto* own = pointwise_as<Function>(node);
  return own != nullptr && *own == function;
}

inline bool is_mean(const GraphNode* node) {
  const auto* reduction = op_as<ReduceOp>(node);
  const auto* pool = op_as<GlobalPoolOp>(node);
  return reduction != nullptr ? reduction->kind == Reduction::mean : pool != nullptr && pool->kind == Pooling::average;
}

// Null for an input or a constant.
const GraphNode* producer_of(const Graph& graph, TensorId tensor);
// The value of a floating-point literal that has one element.
std::optional<double> scalar_of(const Graph& graph, TensorId tensor);
// The value of a literal of u8 or s8 that has no axes.
std::optional<int64_t> integer_of(const Graph& graph, TensorId tensor);
// Whether `shape` broadcasts to `wider` without widening it.
bool broadcasts_to(const Shape& shape, const Shape& wider);

// Whether its numbers are fixed, and few enough to be a literal.
bool counts_to_literal(const IotaOp& iota);

// Nodes that no output depends on are dead, and count for nothing. The graph must outlive this.
class Dataflow {
 public:
  explicit Dataflow(const Graph& graph);

  const Graph& graph() const { return graph_; }
  size_t index_of(const GraphNode& node) const { return size_t(&node - graph_.nodes().data()); }
  bool is_live(const GraphNode& node) const { return live_[index_of(node)]; }
  // In running order. A node that reads it twice is there twice.
  const std::vector<const GraphNode*>& readers(TensorId tensor) const { return tensors_[tensor].readers; }
  // The first output port that it has, or null.
  const Port* output_port(TensorId tensor) const { return tensors_[tensor].output; }
  // Null unless one node reads it, once, and it is no output.
  const GraphNode* sole_reader(TensorId tensor) const;
  // Whether it depends on no input and no named size.
  bool is_constant(TensorId tensor) const { return tensors_[tensor].constant; }

 private:
  struct Uses {
    std::vector<const GraphNode*> readers;
    const Port* output = nullptr;
    bool constant = false;
  };

  const Graph& graph_;
  std::vector<Uses> tensors_;
  std::vector<bool> live_;
};

}  // namespace hone::impl
