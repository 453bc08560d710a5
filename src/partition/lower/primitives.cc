// Pooling, resizing, reductions, norms and gathering.
#include "partition/lower/lowering.h"

namespace hone::impl {
namespace {

bool has_adjacent_channels(const View& view) { return view.is_adjacent_along(1); }

void lower_on_images(GraphLowering& lowering, const GraphNode& node, PrimitiveKind kind) {
  const AxisOrder order = channels_last(lowering.shape_of(node.inputs[0]).size());
  const View input = lowering.view_of(node.inputs[0], order, has_adjacent_channels);
  lowering.emit(std::move(kind), {input}, lowering.place(node.outputs[0], order, has_adjacent_channels));
}

// `axes` are in rising order. The output may have kept them.
void lower_reduction(GraphLowering& lowering, const GraphNode& node, Reduction kind, const std::vector<size_t>& axes) {
  const View& input = lowering.view_of(node.inputs[0]);
  const bool keeps = lowering.shape_of(node.outputs[0]).size() == input.rank();
  const auto without_reduced = [&](View view) {
    for (size_t i = axes.size(); i-- > 0;) view = view.without_axis(axes[i]);
    return view;
  };
  const View& output = lowering.place(node.outputs[0], (keeps ? input : without_reduced(input)).order());
  lowering.emit(ReduceStep{kind}, {input.transposed(with_last(input.rank(), axes))},
                keeps ? without_reduced(output) : output);
}

// `inputs` are those of the norm itself, which broadcast to the first. `arrange` puts the normalised axes last.
void lower_norm(GraphLowering& lowering, const Fusion& fusion, NormalizeStep step, std::vector<View> inputs,
                const std::function<View(const View&)>& arrange) {
  for (const EpilogueStage& stage : fusion.epilogue) {
    if (stage.kind == EpilogueStage::Kind::activate) {
      step.activation = *pointwise_as<Pointwise>(stage.node);
    } else {
      inputs.push_back(lowering.view_of(stage.operand));
    }
  }
  const View& output = lowering.place(fusion.nodes.back()->outputs[0], inputs[0].order());
  for (View& input : inputs) input = arrange(input.broadcast(output.shape));
  lowering.emit(step, inputs, arrange(output));
}

std::vector<View> views_of_inputs(const GraphLowering& lowering, const GraphNode& node) {
  std::vector<View> views;
  views.reserve(node.inputs.size());
  for (const TensorId input : node.inputs) views.push_back(lowering.view_of(input));
  return views;
}

}  // namespace

void lower_op(GraphLowering& lowering, const Fusion& fusion, const PoolOp& op) {
  lower_on_images(lowering, *fusion.nodes[0], PoolStep{op});
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const ResizeOp& op) {
  lower_on_images(lowering, *fusion.nodes[0], ResizeStep{op.resampling});
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const GlobalPoolOp& op) {
  std::vector<size_t> axes = row_major(lowering.shape_of(fusion.nodes[0]->inputs[0]).size());
  axes.erase(axes.begin(), axes.begin() + 2);
  lower_reduction(lowering, *fusion.nodes[0], op.kind == Pooling::max ? Reduction::max : Reduction::mean, axes);
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const ReduceOp& op) {
  lower_reduction(lowering, *fusion.nodes[0], op.kind,
                  reduced_axes(op, lowering.shape_of(fusion.nodes[0]->inputs[0]).size()));
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const SoftmaxOp& op) {
  const NormalizeStep step{op.log ? NormalizeStep::Kind::log_softmax : NormalizeStep::Kind::softmax, 1};
  lower_norm(lowering, fusion, step, views_of_inputs(lowering, *fusion.nodes[0]), [&](const View& view) {
    return view.transposed(with_last(view.rank(), {axis_index(op.axis, view.rank())}));
  });
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const LayerNormOp& op) {
  const size_t rank = lowering.shape_of(fusion.nodes[0]->inputs[0]).size();
  const NormalizeStep step{op.rms ? NormalizeStep::Kind::rms : NormalizeStep::Kind::layer,
                           rank - axis_index(op.axis, rank), op.epsilon};
  lower_norm(lowering, fusion, step, views_of_inputs(lowering, *fusion.nodes[0]),
             [](const View& view) { return view; });
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const GroupNormOp& op) {
  std::vector<View> inputs = views_of_inputs(lowering, *fusion.nodes[0]);
  const size_t rank = inputs[0].rank();
  for (View& vector : std::span(inputs).subspan(1)) {
    while (vector.rank() + 1 < rank) vector = vector.with_axis(1, 1, 0);
  }
  lower_norm(lowering, fusion, {NormalizeStep::Kind::layer, rank - 1, op.epsilon}, std::move(inputs),
             [&](const View& view) { return view.grouped(1, op.groups); });
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const GatherOp& op) {
  const GraphNode& node = *fusion.nodes[0];
  const View& table = lowering.view_of(node.inputs[0]);
  View indices = lowering.view_of(node.inputs[1]);
  const size_t axis = axis_index(op.axis, table.rank());
  const Shape& shape = lowering.shape_of(node.outputs[0]);
  View data = table.without_axis(axis);
  for (size_t i = 0; i < (op.elements ? 1 : indices.rank()); ++i) data = data.with_axis(axis, 1, 0);
  data.shape = shape;
  if (!op.elements) {
    for (size_t i = axis + 1; i < table.rank(); ++i) indices = indices.with_axis(indices.rank(), 1, 0);
  }
  const AxisOrder order = table.rank() == 1              ? indices.order()
                          : shape.size() == table.rank() ? table.order()
                                                         : row_major(shape.size());
  lowering.emit(GatherStep{},
                {data.with_axis(shape.size(), table.shape[axis], table.strides[axis]), indices.broadcast(shape)},
                lowering.place(node.outputs[0], order));
}

}  // namespace hone::impl
