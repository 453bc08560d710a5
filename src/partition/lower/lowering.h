// Turns fusions into steps, and so decides where every tensor lies.
//
// Operations that only move elements become views. A computed tensor is written straight to where it will be wanted, in
// an output or in a concatenation, if its kernel can write there. Otherwise it gets a buffer of its own, in the order
// of axes that suits the kernel. A kernel that cannot read a view reads a copy.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "partition/fusion.h"
#include "partition/schedule.h"

namespace hone::impl {

Schedule lower(const Dataflow& flow, const std::vector<Fusion>& fusions, int64_t alignment);

using ViewTest = std::function<bool(const View&)>;

// The schedule so far, and the view of each tensor that it has computed.
class GraphLowering {
 public:
  GraphLowering(const Dataflow& flow, int64_t alignment);

  const Graph& graph() const { return flow_.graph(); }
  const Shape& shape_of(TensorId tensor) const { return graph().tensor(tensor).shape; }
  // The steps that follow belong to this fusion.
  void begin(const Fusion& fusion);
  Schedule finish();

  const View& view_of(TensorId tensor) const { return views_[tensor].value(); }
  void set_view(TensorId tensor, View view) { views_[tensor] = std::move(view); }
  // Its own view if that is `usable`, or else a dense copy in this order.
  View view_of(TensorId tensor, const AxisOrder& order, const ViewTest& usable);
  // Gives a tensor the memory into which it is to be computed. That is dense in `order` unless it is `writable`.
  const View& place(TensorId tensor, const AxisOrder& order, const ViewTest& writable = {});
  // The same for the result of a fusion with an epilogue, where `order` and `writable` are about the result of its
  // first node. Returns a view of that memory for each node.
  std::vector<View> place(const Fusion& fusion, const AxisOrder& order, const ViewTest& writable);

  // Whether its elements can be read before any execution.
  bool is_constant(const View& view) const { return schedule_.buffers[view.buffer].is_constant() && view.is_fixed(); }
  View allocate(Type type, const Shape& shape, const AxisOrder& order, bool constant);
  View literal(const LiteralOp& literal);
  View scalar(Type type, double value) { return literal(scalar_literal(type, value)); }
  View counted(const IotaOp& iota);
  // All who ask for the same copy share it.
  View dense_copy(const View& view, const AxisOrder& order);
  // It does nothing if the two are the same.
  void copy(const View& from, const View& to);
  void emit(PrimitiveKind kind, const std::vector<View>& inputs, const View& output);
  void emit(ProblemRule rule, std::vector<StepOperand> inputs, const View& output, bool packs_b = false);

 private:
  View port_view(const Port& port) const;
  // The view in an output or a concatenation that a tensor in this order would have, if it is `writable`.
  std::optional<View> destination_of(TensorId tensor, const AxisOrder& order, const ViewTest& writable);
  void find_destinations();
  void append(ScheduledStep step);

  // How a tensor passes unchanged into the output of a concatenation, a transposition or a reshape.
  struct Passage {
    const GraphNode* node = nullptr;
    Size start = {};  // Along the axis of a concatenation.
  };

  struct Copy {
    View from, to;
  };

  const Dataflow& flow_;
  const int64_t alignment_;
  Schedule schedule_;
  StepLabel label_;
  std::map<int64_t, BufferId> port_buffers_;
  std::vector<std::optional<View>> views_, destinations_;
  std::vector<Passage> passages_;
  std::map<std::pair<BufferId, AxisOrder>, std::vector<Copy>> copies_;
};

// Builds one map. Its values are numbers that input() and apply() return.
class MapBuilder {
 public:
  using Value = int;

  // All inputs are broadcast to this shape.
  explicit MapBuilder(Shape shape) : shape_(std::move(shape)) {}

  Value input(const View& view);
  Value apply(const PointwiseOp& op, Type result, const std::vector<Value>& operands);
  // For a result of the operands' type.
  Value apply(Function function, const std::vector<Value>& operands) {
    return apply({function}, type_of(operands[0]), operands);
  }
  Value converted(Value value, Type type) {
    return type_of(value) == type ? value : apply({Cast{type}}, type, {value});
  }

  // The order of axes of the input that causes most of the memory traffic.
  AxisOrder natural_order(const GraphLowering& lowering) const;
  // These two store the last value. The second returns a dense vector or tensor of its own.
  void emit(GraphLowering& lowering, const View& output) const;
  View compute(GraphLowering& lowering) const;

 private:
  // Inputs count down from -1, and results up from 0.
  Type type_of(Value value) const { return value < 0 ? inputs_[-1 - value].type : program_[value].type; }

  struct Instruction {
    PointwiseOp op;
    Type type;
    std::vector<Value> operands;
  };
  Shape shape_;
  std::vector<View> inputs_;
  std::vector<Instruction> program_;
};

// The type in which the arithmetic on a floating-point type is done.
inline Type computed_as(Type type) { return type == Type::f64 ? Type::f64 : Type::f32; }

// scale / sqrt(variance + epsilon), as a vector of computed_as() the node's type.
View batch_norm_factor(GraphLowering& lowering, const GraphNode& node);

// Writes the whole output. `value` is a scalar, for the mode `constant`.
void copy_padded(GraphLowering& lowering, const View& input, const View& output, const PadOp& op,
                 const std::optional<View>& value);

// Each of these lowers a fusion whose first node is `op`.

// problems.cc
void lower_op(GraphLowering& lowering, const Fusion& fusion, const ConvOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const FilterGradientOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const MatmulOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const IntegerConvOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const IntegerMatmulOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const GroupedMatmulOp& op);
// attention.cc
void lower_op(GraphLowering& lowering, const Fusion& fusion, const AttentionOp& op);
// maps.cc
void lower_op(GraphLowering& lowering, const Fusion& fusion, const PointwiseOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const BatchNormOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const QuantizeOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const DequantizeOp& op);
// primitives.cc
void lower_op(GraphLowering& lowering, const Fusion& fusion, const PoolOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const GlobalPoolOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const ResizeOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const ReduceOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const SoftmaxOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const LayerNormOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const GroupNormOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const GatherOp& op);
// layouts.cc
void lower_op(GraphLowering& lowering, const Fusion& fusion, const LiteralOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const IotaOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const ReshapeOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const TransposeOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const BroadcastOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const SliceOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const SplitOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const ConcatOp& op);
void lower_op(GraphLowering& lowering, const Fusion& fusion, const PadOp& op);

}  // namespace hone::impl
