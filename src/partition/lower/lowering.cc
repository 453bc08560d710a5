#include "partition/lower/lowering.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"

namespace hone::impl {
namespace {

using BufferKind = ScheduledBuffer::Kind;

Size symbolic_span(const Shape& shape, const Shape& strides) {
  Size last = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) last = last + (shape[axis] - 1) * strides[axis];
  return product(shape) == 0 ? 0 : last + 1;
}

}  // namespace

Schedule lower(const Dataflow& flow, const std::vector<Fusion>& fusions, int64_t alignment) {
  GraphLowering lowering(flow, alignment);
  for (const Fusion& fusion : fusions) {
    lowering.begin(fusion);
    const GraphNode& first = *fusion.nodes.front();
    if (fusion.is_left_to_reader) {
      lowering.set_view(first.outputs[0], lowering.view_of(first.inputs[0]));
      continue;
    }
    try {
      std::visit([&](const auto& op) { lower_op(lowering, fusion, op); }, first.op);
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", flow.graph().label_of(first), error.what());
    }
  }
  return lowering.finish();
}

GraphLowering::GraphLowering(const Dataflow& flow, int64_t alignment)
    : flow_(flow),
      alignment_(alignment),
      views_(graph().tensors().size()),
      destinations_(views_.size()),
      passages_(views_.size()) {
  for (const Port& port : graph().ports()) {
    const GraphTensor& tensor = graph().tensor(port.tensor);
    port_buffers_[port.uid] = schedule_.buffers.size();
    if (port.role == Role::constant) {
      schedule_.buffers.push_back(
          {BufferKind::given, symbolic_span(tensor.shape, port.strides) * bytes_of(tensor.type, 1), port.uid});
    } else {
      schedule_.buffers.push_back({BufferKind::bound, 0, port.uid});
    }
    if (port.role != Role::output) views_[port.tensor] = port_view(port);
  }
  find_destinations();
}

View GraphLowering::port_view(const Port& port) const {
  const GraphTensor& tensor = graph().tensor(port.tensor);
  return {port_buffers_.at(port.uid), tensor.type, 0, tensor.shape, port.strides};
}

void GraphLowering::find_destinations() {
  for (TensorId tensor = 0; tensor < views_.size(); ++tensor) {
    const Port* port = flow_.output_port(tensor);
    if (port != nullptr && !flow_.is_constant(tensor)) destinations_[tensor] = port_view(*port);
  }
  // The loop goes backwards, so a tensor is placed for its first reader that leads to an output or a concatenation.
  for (size_t i = graph().nodes().size(); i-- > 0;) {
    const GraphNode* node = &graph().nodes()[i];
    const TensorId output = node->outputs[0];
    if (!flow_.is_live(*node) || flow_.is_constant(output)) continue;
    if (const auto* concat = op_as<ConcatOp>(node)) {
      const size_t axis = axis_index(concat->axis, shape_of(output).size());
      Size start = 0;
      for (const TensorId input : node->inputs) {
        if (!flow_.is_constant(input)) passages_[input] = {node, start};
        start = start + shape_of(input)[axis];
      }
    } else if (op_as<TransposeOp>(node) != nullptr || op_as<ReshapeOp>(node) != nullptr) {
      const bool leads_on = destinations_[output] || passages_[output].node != nullptr;
      if (leads_on && !flow_.is_constant(node->inputs[0])) passages_[node->inputs[0]] = {node};
    }
  }
}

std::optional<View> GraphLowering::destination_of(TensorId tensor, const AxisOrder& order, const ViewTest& writable) {
  constexpr size_t kMostPassages = 64;
  // Going forward, `view` shows how the tensor would lie if it were dense, which gives the order of a concatenation.
  std::vector<TensorId> path{tensor};
  const Type type = graph().tensor(tensor).type;
  std::optional<View> view = View::dense(0, type, shape_of(tensor), order);
  for (; !destinations_[path.back()] && passages_[path.back()].node != nullptr && path.size() <= kMostPassages;) {
    const GraphNode* node = passages_[path.back()].node;
    const Shape& shape = shape_of(path.emplace_back(node->outputs[0]));
    if (const auto* transpose = op_as<TransposeOp>(node)) {
      view = view->transposed(axes_of(*transpose, shape.size()));
    } else {
      view = op_as<ConcatOp>(node) != nullptr ? View::dense(0, type, shape, view->order()) : view->reshaped(shape);
    }
    if (!view) return std::nullopt;
  }
  const bool is_new = !destinations_[path.back()];
  if (is_new && path.size() == 1) return std::nullopt;
  const AxisOrder outermost_order = view->order();
  std::vector<View> views(path.size());
  views.back() =
      is_new ? View::dense(schedule_.buffers.size(), type, view->shape, outermost_order) : *destinations_[path.back()];
  for (size_t i = path.size() - 1; i-- > 0;) {
    const auto& [node, start] = passages_[path[i]];
    const Shape& shape = shape_of(path[i]);
    if (const auto* transpose = op_as<TransposeOp>(node)) {
      view = views[i + 1].transposed(inverse(axes_of(*transpose, shape.size())));
    } else if (const auto* concat = op_as<ConcatOp>(node)) {
      const size_t axis = axis_index(concat->axis, shape.size());
      view = views[i + 1].sliced(axis, start, shape[axis]);
      view->shape = shape;
    } else {
      view = views[i + 1].reshaped(shape);
    }
    if (!view) return std::nullopt;
    views[i] = *view;
  }
  if (writable && !writable(views[0])) return std::nullopt;
  if (is_new) allocate(type, views.back().shape, outermost_order, false);
  for (size_t i = 0; i < path.size(); ++i) destinations_[path[i]] = views[i];
  return views[0];
}

const View& GraphLowering::place(TensorId tensor, const AxisOrder& order, const ViewTest& writable) {
  std::optional<View> view = destination_of(tensor, order, writable);
  return views_[tensor].emplace(
      view ? std::move(*view)
           : allocate(graph().tensor(tensor).type, shape_of(tensor), order, flow_.is_constant(tensor)));
}

std::vector<View> GraphLowering::place(const Fusion& fusion, const AxisOrder& order, const ViewTest& writable) {
  const GraphTensor& first = graph().tensor(fusion.nodes.front()->outputs[0]);
  const TensorId result = fusion.nodes.back()->outputs[0];
  const Type type = graph().tensor(result).type;
  std::vector<View> views(fusion.nodes.size());
  // Fusion has made sure that a dense view can pass through all the stages.
  const auto start_from = [&](View dense) {
    views[0] = std::move(dense);
    for (size_t i = 1; i < views.size(); ++i)
      views[i] = view_after(graph(), fusion.epilogue[i - 1], views[i - 1]).value();
  };
  const auto can_end_in = [&](const View& last) {
    views.back() = last;
    for (size_t i = views.size() - 1; i-- > 0;) {
      std::optional<View> view = view_before(graph(), fusion.epilogue[i], views[i + 1]);
      if (!view) return false;
      views[i] = std::move(*view);
    }
    return writable(views[0]);
  };
  start_from(View::dense(0, type, first.shape, order));
  const bool rearranges = std::ranges::count(fusion.epilogue, EpilogueStage::Kind::rearrange, &EpilogueStage::kind) > 0;
  if (!destination_of(result, rearranges ? views.back().order() : order, can_end_in))
    start_from(allocate(type, first.shape, order, flow_.is_constant(result)));
  views_[result] = views.back();
  return views;
}

View GraphLowering::view_of(TensorId tensor, const AxisOrder& order, const ViewTest& usable) {
  return usable(view_of(tensor)) ? view_of(tensor) : dense_copy(view_of(tensor), order);
}

View GraphLowering::allocate(Type type, const Shape& shape, const AxisOrder& order, bool constant) {
  schedule_.buffers.push_back(
      {constant ? BufferKind::folded : BufferKind::workspace, product(shape) * bytes_of(type, 1)});
  return View::dense(schedule_.buffers.size() - 1, type, shape, order);
}

View GraphLowering::literal(const LiteralOp& literal) {
  schedule_.buffers.push_back({BufferKind::literal, std::ssize(literal.bytes), 0, literal.bytes});
  const Shape shape(literal.extents.begin(), literal.extents.end());
  return View::dense(schedule_.buffers.size() - 1, literal.type, shape, row_major(shape.size()));
}

View GraphLowering::counted(const IotaOp& iota) {
  if (counts_to_literal(iota))
    return literal({Type::s64, {iota.count.most()}, consecutive_numbers(iota.start.most(), iota.count.most())});
  schedule_.buffers.push_back(
      {.kind = BufferKind::counted, .bytes = iota.count * bytes_of(Type::s64, 1), .start = iota.start});
  return View::dense(schedule_.buffers.size() - 1, Type::s64, {iota.count}, row_major(1));
}

View GraphLowering::dense_copy(const View& view, const AxisOrder& order) {
  std::vector<Copy>& made = copies_[{view.buffer, order}];
  const auto known = std::ranges::find_if(made, [&](const Copy& each) { return each.from.is_same(view); });
  if (known != made.end()) return known->to;
  View dense = allocate(view.type, view.shape, order, is_constant(view));
  copy(view, dense);
  made.push_back({view, dense});
  return dense;
}

void GraphLowering::copy(const View& from, const View& to) {
  const View source = from.broadcast(to.shape);
  if (!source.is_same(to)) append({{label_.name, "copy"}, MapStep{}, {{1, source}}, {kPrimitiveOutput, to}});
}

void GraphLowering::emit(PrimitiveKind kind, const std::vector<View>& inputs, const View& output) {
  ScheduledStep step{label_, std::move(kind), {}, {kPrimitiveOutput, output}};
  for (const View& input : inputs) step.inputs.push_back({std::ssize(step.inputs) + 1, input});
  append(std::move(step));
}

void GraphLowering::emit(ProblemRule rule, std::vector<StepOperand> inputs, const View& output, bool packs_b) {
  ScheduledStep step{label_, {}, std::move(inputs), {uid::d, output}, packs_b};
  // A slice may begin where the device would not expect a tensor.
  const auto start_of = [](const View& view) { return view.offset.common_factor() * bytes_of(view.type, 1); };
  int64_t alignment = std::gcd(alignment_, start_of(output));
  for (const StepOperand& input : step.inputs) {
    if (!step.packs(input)) alignment = std::gcd(alignment, start_of(input.view));
  }
  step.work = [rule = std::move(rule), align = alignment < alignment_ ? alignment : 0,
               packs_b](const SizeReader& read) {
    Problem problem = rule(read);
    problem.align = align;
    problem.const_b = packs_b;
    return problem;
  };
  append(std::move(step));
}

void GraphLowering::append(ScheduledStep step) {
  const View& output = step.output.view;
  if (output.is_empty()) return;
  (schedule_.buffers[output.buffer].is_constant() ? schedule_.folding : schedule_.steps).push_back(std::move(step));
}

void GraphLowering::begin(const Fusion& fusion) {
  label_ = {graph().tensor(fusion.nodes.back()->outputs[0]).name, {}};
  for (const GraphNode* node : fusion.nodes)
    label_.operations += (label_.operations.empty() ? "" : "+") + keyword_of(node->op);
}

Schedule GraphLowering::finish() {
  for (const Port& port : graph().ports()) {
    label_.name = port.name;
    if (port.role == Role::output) copy(view_of(port.tensor), port_view(port));
  }
  return std::move(schedule_);
}

}  // namespace hone::impl
