// The operations that only move elements. Most become views.
#include <algorithm>

#include "partition/lower/lowering.h"

namespace hone::impl {

void lower_op(GraphLowering& lowering, const Fusion& fusion, const LiteralOp& op) {
  lowering.set_view(fusion.nodes[0]->outputs[0], lowering.literal(op));
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const IotaOp& op) {
  const TensorId output = fusion.nodes[0]->outputs[0];
  lowering.set_view(output, lowering.counted({lowering.shape_of(output)[0], op.start}));
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const ReshapeOp& /*op*/) {
  const GraphNode& node = *fusion.nodes[0];
  const View& input = lowering.view_of(node.inputs[0]);
  const Shape& shape = lowering.shape_of(node.outputs[0]);
  if (std::optional<View> view = input.reshaped(shape)) return lowering.set_view(node.outputs[0], std::move(*view));
  const auto has_input_shape = [&](const View& view) { return view.reshaped(input.shape).has_value(); };
  lowering.copy(
      input, lowering.place(node.outputs[0], row_major(shape.size()), has_input_shape).reshaped(input.shape).value());
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const TransposeOp& op) {
  const GraphNode& node = *fusion.nodes[0];
  const View& input = lowering.view_of(node.inputs[0]);
  lowering.set_view(node.outputs[0], input.transposed(axes_of(op, input.rank())));
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const BroadcastOp& /*op*/) {
  const GraphNode& node = *fusion.nodes[0];
  lowering.set_view(node.outputs[0], lowering.view_of(node.inputs[0]).broadcast(lowering.shape_of(node.outputs[0])));
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const SliceOp& op) {
  const GraphNode& node = *fusion.nodes[0];
  const View& input = lowering.view_of(node.inputs[0]);
  const size_t axis = axis_index(op.axis, input.rank());
  const View slice = input.sliced(axis, op.first(input.shape[axis]), lowering.shape_of(node.outputs[0])[axis], op.step);
  if (op.step > 0) return lowering.set_view(node.outputs[0], slice);
  // Only a map can read backwards.
  lowering.copy(slice, lowering.place(node.outputs[0], input.order()));
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const SplitOp& op) {
  const GraphNode& node = *fusion.nodes[0];
  const View& input = lowering.view_of(node.inputs[0]);
  const size_t axis = axis_index(op.axis, input.rank());
  Size start = 0;
  for (const TensorId output : node.outputs) {
    const Size& extent = lowering.shape_of(output)[axis];
    lowering.set_view(output, input.sliced(axis, start, extent));
    start = start + extent;
  }
}

// Inputs that were computed in their places are not copied.
void lower_op(GraphLowering& lowering, const Fusion& fusion, const ConcatOp& op) {
  const GraphNode& node = *fusion.nodes[0];
  const auto weight = [&](TensorId input) {
    const View& view = lowering.view_of(input);
    return std::pair(!view.repeats(), product(view.shape).magnitude());
  };
  const View& leader = lowering.view_of(*std::ranges::max_element(node.inputs, {}, weight));
  const View& output = lowering.place(node.outputs[0], leader.order());
  const size_t axis = axis_index(op.axis, output.rank());
  Size start = 0;
  for (const TensorId input : node.inputs) {
    const Size& extent = lowering.shape_of(input)[axis];
    lowering.copy(lowering.view_of(input), output.sliced(axis, start, extent));
    start = start + extent;
  }
}

// The image is copied first. Then each axis in turn is padded, from what the axes before it have filled.
void lower_op(GraphLowering& lowering, const Fusion& fusion, const PadOp& op) {
  const GraphNode& node = *fusion.nodes[0];
  const View& input = lowering.view_of(node.inputs[0]);
  const View& output = lowering.place(node.outputs[0], input.order());
  copy_padded(lowering, input, output, op,
              op.mode == PadOp::Mode::constant ? std::optional(lowering.scalar(input.type, op.value)) : std::nullopt);
}

void copy_padded(GraphLowering& lowering, const View& input, const View& output, const PadOp& op,
                 const std::optional<View>& value) {
  const auto inside_from = [&](size_t first_axis) {
    View view = output;
    for (size_t axis = first_axis; axis < view.rank(); ++axis)
      view = view.sliced(axis, op.before[axis], input.shape[axis]);
    return view;
  };
  lowering.copy(input, inside_from(0));
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    const View whole = inside_from(axis + 1);
    const Size &before = op.before[axis], &after = op.after[axis], end = before + input.shape[axis];
    // `mirrored` is the index that the first element of the border takes when it reflects.
    const auto fill = [&](const Size& start, const Size& count, const Size& edge, const Size& mirrored) {
      const View source = value                          ? *value
                          : op.mode == PadOp::Mode::edge ? whole.sliced(axis, edge, 1)
                                                         : whole.sliced(axis, mirrored, count, -1);
      lowering.copy(source, whole.sliced(axis, start, count));
    };
    fill(0, before, before, before * 2);
    fill(end, after, end - 1, end - 2);
  }
}

}  // namespace hone::impl
