// Pointwise operations, batch norms and quantising, as maps.
#include <algorithm>

#include "partition/lower/lowering.h"

namespace hone::impl {
namespace {

// x is [N, C, axes], and the map's shape may have more leading axes of size 1.
MapBuilder::Value batch_normalised(GraphLowering& lowering, MapBuilder& map, const GraphNode& node,
                                   MapBuilder::Value x) {
  const GraphTensor& tensor = lowering.graph().tensor(node.inputs[0]);
  const Type wide = computed_as(tensor.type);
  const auto vector = [&](View view) {
    if (view.type != wide) {
      MapBuilder widened(view.shape);
      widened.converted(widened.input(view), wide);
      view = widened.compute(lowering);
    }
    while (view.rank() + 1 < tensor.shape.size()) view = view.with_axis(1, 1, 0);
    return map.input(view);
  };
  const auto centred = map.apply(Function::sub, {map.converted(x, wide), vector(lowering.view_of(node.inputs[3]))});
  const auto scaled = map.apply(Function::mul, {centred, vector(batch_norm_factor(lowering, node))});
  return map.converted(map.apply(Function::add, {scaled, vector(lowering.view_of(node.inputs[2]))}), tensor.type);
}

// The CPU knows these two by the order of their instructions (primitives/requantize.cc).
MapBuilder::Value quantized(MapBuilder& map, const std::vector<MapBuilder::Value>& operands, Type type) {
  const auto steps = map.apply(Function::round, {map.apply(Function::div, {operands[0], operands[1]})});
  return map.converted(map.apply(Function::add, {steps, map.converted(operands[2], Type::f32)}), type);
}

MapBuilder::Value dequantized(MapBuilder& map, const std::vector<MapBuilder::Value>& operands) {
  const auto x = map.converted(operands[0], Type::f32), zero = map.converted(operands[2], Type::f32);
  return map.apply(Function::mul, {map.apply(Function::sub, {x, zero}), operands[1]});
}

void lower_map(GraphLowering& lowering, const Fusion& fusion) {
  const TensorId result = fusion.nodes.back()->outputs[0];
  MapBuilder map(lowering.shape_of(result));
  std::map<TensorId, MapBuilder::Value> values;
  const auto value_of = [&](TensorId tensor) {
    const auto known = values.find(tensor);
    return known != values.end() ? known->second : values[tensor] = map.input(lowering.view_of(tensor));
  };
  for (const GraphNode* node : fusion.nodes) {
    const TensorId output = node->outputs[0];
    if (op_as<BatchNormOp>(node) != nullptr) {
      values[output] = batch_normalised(lowering, map, *node, value_of(node->inputs[0]));
      continue;
    }
    const Type type = lowering.graph().tensor(output).type;
    std::vector<MapBuilder::Value> operands(node->inputs.size());
    std::ranges::transform(node->inputs, operands.begin(), value_of);
    if (const auto* op = op_as<PointwiseOp>(node)) {
      values[output] = map.apply(*op, type, operands);
    } else {
      values[output] = op_as<QuantizeOp>(node) != nullptr ? quantized(map, operands, type) : dequantized(map, operands);
    }
  }
  map.emit(lowering, lowering.place(result, map.natural_order(lowering)));
}

}  // namespace

MapBuilder::Value MapBuilder::input(const View& view) {
  inputs_.push_back(view.broadcast(shape_));
  return -int(inputs_.size());
}

MapBuilder::Value MapBuilder::apply(const PointwiseOp& op, Type result, const std::vector<Value>& operands) {
  program_.push_back({op, result, operands});
  return int(program_.size()) - 1;
}

AxisOrder MapBuilder::natural_order(const GraphLowering& lowering) const {
  // If the inputs differ in their order, the one computed last wins, as it suits the neighbouring layers.
  const auto weight = [&](const View& view) {
    return std::tuple(!view.repeats(), !lowering.is_constant(view), view.buffer);
  };
  return std::ranges::max_element(inputs_, {}, weight)->order();
}

void MapBuilder::emit(GraphLowering& lowering, const View& output) const {
  MapStep step;
  for (const auto& [op, type, operands] : program_) {
    MapStep::Instruction& instruction = step.program.emplace_back(MapStep::Instruction{op, type, {}});
    std::ranges::transform(operands, instruction.operands.begin(),
                           [&](Value value) { return value < 0 ? size_t(-1 - value) : inputs_.size() + value; });
  }
  lowering.emit(std::move(step), inputs_, output);
}

View MapBuilder::compute(GraphLowering& lowering) const {
  const bool constant = std::ranges::all_of(inputs_, [&](const View& view) { return lowering.is_constant(view); });
  View output = lowering.allocate(program_.empty() ? inputs_[0].type : program_.back().type, shape_,
                                  row_major(shape_.size()), constant);
  emit(lowering, output);
  return output;
}

View batch_norm_factor(GraphLowering& lowering, const GraphNode& node) {
  const Type wide = computed_as(lowering.view_of(node.inputs[1]).type);
  MapBuilder map(lowering.shape_of(node.inputs[1]));
  const auto vector = [&](size_t input) {
    return map.converted(map.input(lowering.view_of(node.inputs[input])), wide);
  };
  const auto epsilon = map.input(lowering.scalar(wide, std::get<BatchNormOp>(node.op).epsilon));
  map.apply(Function::div, {vector(1), map.apply(Function::sqrt, {map.apply(Function::add, {vector(4), epsilon})})});
  return map.compute(lowering);
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const PointwiseOp& /*op*/) { lower_map(lowering, fusion); }
void lower_op(GraphLowering& lowering, const Fusion& fusion, const BatchNormOp& /*op*/) { lower_map(lowering, fusion); }
void lower_op(GraphLowering& lowering, const Fusion& fusion, const QuantizeOp& /*op*/) { lower_map(lowering, fusion); }
void lower_op(GraphLowering& lowering, const Fusion& fusion, const DequantizeOp& /*op*/) {
  lower_map(lowering, fusion);
}

}  // namespace hone::impl
