#include "plan/graph/graph_plan.h"

#include <algorithm>
#include <atomic>
#include <map>

#include "base/log.h"
#include "ops/graph/typical_sizes.h"
#include "partition/partition.h"
#include "plan/graph/constants.h"
#include "plan/graph/inheritance.h"
#include "plan/graph/workspace.h"

namespace hone::impl {
namespace {

Schedule schedule_for(const Graph& graph, const Device& device, const Options& options) {
  if (std::ranges::count(graph.ports(), Role::output, &Port::role) == 0) invalid("the graph has no output");
  if (!options.tag.empty())
    invalid("tag={}: a tag names a candidate of one problem, and a graph has many", printable(options.tag, 200));
  return partition(graph, {.fuse = options.fuse,
                           .has_attention = !device.is_accelerator(),
                           .keeps_quantized = !device.is_accelerator(),
                           .byte_type = device.byte_type(),
                           .alignment = device.default_alignment()});
}

// The steps share their options, so all grouped products must permit it.
bool permits_int8(const Graph& graph) {
  return std::ranges::all_of(graph.nodes(), [](const GraphNode& node) {
    const auto* op = std::get_if<GroupedMatmulOp>(&node.op);
    return op == nullptr || op->int8;
  });
}

// What max_workspace leaves after the tensors is the limit of each step.
Options options_of_steps(Options options, const Graph& graph, size_t tensor_bytes) {
  if (permits_int8(graph)) options.consent |= kInt8;
  if (!options.chose_denormals) options.denormals = Denormals::flush;
  if (!options.max_workspace) return options;
  if (tensor_bytes > *options.max_workspace)
    fail(Status::no_plan, "max_workspace={}: the graph's virtual tensors alone take {} bytes", *options.max_workspace,
         tensor_bytes);
  *options.max_workspace -= tensor_bytes;
  return options;
}

std::string port_text(const Port& port) { return fmt::format("'{}' (uid {})", printable(port.name, 200), port.uid); }

// The constants are left out, as there may be hundreds, and this is done for each size.
std::vector<BoundTensor> bound_ports_of(const Graph& graph, const SizeValues& sizes, const Device& device) {
  std::vector<BoundTensor> bound;
  for (const Port& port : graph.ports()) {
    if (port.role == Role::constant) continue;
    const GraphTensor& tensor = graph.tensor(port.tensor);
    std::vector<Dim> dims(tensor.shape.size());
    for (size_t axis = 0; axis < dims.size(); ++axis)
      dims[axis] = {tensor.shape[axis].at(sizes), port.strides[axis].at(sizes)};
    bound.push_back({port.uid, port_text(port), port.role, tensor.type, std::move(dims),
                     std::max(bytes_of(tensor.type, 1), device.default_alignment())});
  }
  return bound;
}

Buffer counted_at(const ScheduledBuffer& counted, const SizeValues& sizes, const Device& device) {
  const int64_t bytes = counted.bytes.at(sizes);
  require_memory(device, bytes, "counting");
  Buffer buffer(device, bytes);
  const std::vector<std::byte> numbers = consecutive_numbers(counted.start.at(sizes), bytes / bytes_of(Type::s64, 1));
  if (bytes > 0) device.upload({buffer.data()}, numbers.data(), numbers.size());
  return buffer;
}

// In a forked child, nothing on an accelerator can be released.
template <class State, class... Args>
std::shared_ptr<State> unless_stranded(const std::shared_ptr<Context>& context, Args&&... args) {
  return {new State(std::forward<Args>(args)...), [context](State* state) {
            if (!context->is_stranded()) delete state;
          }};
}

}  // namespace

std::vector<Problem> problems_of(const Graph& graph, const Device& device, const Options& options) {
  return ScheduleProblems(schedule_for(graph, device, options)).distinct;
}

struct GraphPlan::Shared {
  Shared(const std::shared_ptr<Context>& of, Graph given, Options chosen, const Hooks& hooks,
         std::shared_ptr<const Shared> inherited = {})
      : context(of),
        parent(std::move(inherited)),
        options(std::move(chosen)),
        graph(std::move(given)),
        is_open(has_open_end(graph)),
        has_ranges(std::ranges::any_of(graph.sizes(), [](const NamedSize& size) { return size.least != size.most; })),
        schedule(schedule_for(graph, context->usable_device(), options)),
        largest_blocks(largest_blocks_of(schedule)),
        largest_tensors(is_open ? MemoryLayout() : lay_out_blocks(largest_blocks)),
        plans(context, schedule, options_of_steps(options, graph, largest_tensors.bytes), hooks),
        constants(new_constants()),
        most_workspace(options.max_workspace) {
    if (!has_ranges || is_open) return;
    for (size_t step = 0; step < schedule.steps.size(); ++step)
      most_scratch = std::max(most_scratch.value_or(0), plans.most_workspace(step, schedule.typical_sizes));
    most_workspace = largest_tensors.bytes + most_scratch.value_or(0);
  }

  GraphConstants new_constants() {
    if (!parent) return {*context->device, schedule, plans, schedule.typical_sizes};
    parent->require_constants();
    parent->is_lent = true;
    const Inheritance inheritance(graph, schedule, parent->graph, parent->schedule);
    for (const auto& [step, theirs] : inheritance.packings) plans.inherit(*step, *parent->plans.plan_of(theirs));
    return {*context->device, schedule, plans, schedule.typical_sizes, &parent->constants, inheritance.buffers};
  }

  void require_constants() const {
    if (const std::optional<int64_t> missing = constants.missing())
      invalid("the constant {} was never set", port_text(*graph.find_port(*missing)));
  }

  std::string description(size_t steps, size_t workspace) const {
    return fmt::format("graph steps={} problems={} source={} workspace={}", steps, plans.distinct_count(),
                       plans.source(), workspace);
  }

  const std::shared_ptr<Context> context;
  const std::shared_ptr<const Shared> parent;
  const Options options;
  const Graph graph;
  const bool is_open, has_ranges;
  const Schedule schedule;
  const std::vector<MemoryBlock> largest_blocks;
  const MemoryLayout largest_tensors;  // Empty if a range is open.
  StepPlans plans;
  GraphConstants constants;
  // What every size must keep to: the whole workspace, and with ranges the part of it that is a step's own.
  std::optional<size_t> most_workspace, most_scratch;
  mutable std::atomic<bool> is_lent = false;  // Whether another plan has been given the addresses of its constants.
};

struct GraphPlan::Sized {
  // For a plan with ranges.
  explicit Sized(const Shared& shared)
      : sizes(shared.schedule.typical_sizes), live_bytes(most_live_bytes(shared.largest_blocks)) {
    workspace.bytes = shared.is_open ? 0 : *shared.most_workspace;
    description = shared.description(shared.schedule.steps.size(), workspace.bytes);
  }

  Sized(const Shared& shared, SizeValues given) : sizes(std::move(given)) {
    const Schedule& schedule = shared.schedule;
    shared.graph.require_valid(sizes);
    rules.emplace(bound_ports_of(shared.graph, sizes, *shared.context->device), *shared.context->device);
    std::vector<size_t> scratch(schedule.steps.size());
    steps.reserve(scratch.size());
    StepPlans::Fitted fitted;
    for (size_t i = 0; i < scratch.size(); ++i) {
      if (is_empty_at(schedule.steps[i], sizes)) continue;
      scratch[i] = steps.emplace_back(shared.plans.build(i, sizes, shared.most_scratch, fitted)).workspace_size();
    }
    std::vector<MemoryBlock> blocks = shared.largest_blocks;
    for (BufferId id = 0; id < blocks.size(); ++id) {
      if (blocks[id].steps.size() > 0) blocks[id].bytes = schedule.buffers[id].bytes.at(sizes);
      if (schedule.buffers[id].kind == ScheduledBuffer::Kind::counted)
        counted.emplace(id, counted_at(schedule.buffers[id], sizes, *shared.context->device));
    }
    live_bytes = most_live_bytes(blocks);
    workspace = WorkspaceLayout::tight(std::move(blocks), scratch);
    if (WorkspaceLayout stacked = WorkspaceLayout::stacked(shared.largest_tensors, scratch);
        !shared.is_open && stacked.bytes < workspace.bytes)
      workspace = std::move(stacked);
    if (workspace.bytes > shared.most_workspace.value_or(SIZE_MAX))
      fail(Status::no_plan, "the graph needs a workspace of {} bytes, and may have {}", workspace.bytes,
           *shared.most_workspace);
    description = shared.description(steps.size(), workspace.bytes);
    description += fmt::format(" live={}", live_bytes);
    if (shared.has_ranges) description += ' ' + shared.graph.sizes_text(sizes);
  }

  const SizeValues sizes;
  std::optional<BindingRules> rules;  // A plan with ranges has none.
  std::vector<BuiltStep> steps;
  std::map<BufferId, Buffer> counted;
  WorkspaceLayout workspace;
  size_t live_bytes = 0;
  std::string description;
};

GraphPlan::GraphPlan(const std::shared_ptr<Context>& context, Graph graph, const Options& options, const Hooks& hooks)
    : GraphPlan(unless_stranded<Shared>(context, context, std::move(graph), options, hooks)) {}

GraphPlan::GraphPlan(const GraphPlan& parent, Graph graph, const Options& options, const Hooks& hooks)
    : GraphPlan(unless_stranded<Shared>(parent.shared_->context, parent.shared_->context, std::move(graph), options,
                                        hooks, parent.shared_)) {}

GraphPlan::GraphPlan(const GraphPlan& parent, Graph graph)
    : GraphPlan(parent, std::move(graph), without_timing(parent.shared_->options)) {}

GraphPlan::GraphPlan(std::shared_ptr<Shared> shared)
    : shared_(std::move(shared)),
      sized_(shared_->has_ranges
                 ? unless_stranded<Sized>(shared_->context, *shared_)
                 : unless_stranded<Sized>(shared_->context, *shared_, shared_->schedule.typical_sizes)) {
  if (info_wanted()) log_info(description());
}

const Context& GraphPlan::context() const { return *shared_->context; }
const Graph& GraphPlan::graph() const { return shared_->graph; }
bool GraphPlan::has_ranges() const { return !sized_->rules; }
const SizeValues& GraphPlan::sizes() const { return sized_->sizes; }
const std::string& GraphPlan::description() const { return sized_->description; }
size_t GraphPlan::workspace_size() const { return sized_->workspace.bytes; }
size_t GraphPlan::live_bytes() const { return sized_->live_bytes; }
bool GraphPlan::needs_constant(int64_t id) const { return shared_->constants.is_needed(id); }
size_t GraphPlan::constant_size() const { return shared_->constants.bytes(); }

double GraphPlan::seconds() const {
  double seconds = 0;
  for (const BuiltStep& step : sized_->steps) {
    if (step.plan() == nullptr) continue;
    if (step.plan()->measurement().seconds == 0) return 0;
    seconds += step.plan()->measurement().seconds;
  }
  return seconds;
}

std::vector<StepSummary> GraphPlan::steps() const {
  std::vector<StepSummary> summaries;
  const std::vector<ScheduledStep>& scheduled = shared_->schedule.steps;
  summaries.reserve(scheduled.size());
  for (size_t i = 0; has_ranges() && i < scheduled.size(); ++i)
    summaries.push_back({scheduled[i].label.name, scheduled[i].label.operations, shared_->plans.plan_of(i)});
  for (const BuiltStep& step : sized_->steps)
    summaries.push_back({step.scheduled().label.name, step.scheduled().label.operations, step.plan()});
  return summaries;
}

GraphPlan GraphPlan::reshape(std::string_view sizes) const { return reshape(graph().parse_sizes(sizes)); }

GraphPlan GraphPlan::reshape(const SizeValues& sizes) const {
  shared_->context->usable_device();
  GraphPlan plan = *this;
  if (has_ranges() || sizes != sized_->sizes) plan.sized_ = unless_stranded<Sized>(shared_->context, *shared_, sizes);
  plan.reshaped_ = true;
  return plan;
}

void GraphPlan::set_constant(int64_t id, const void* host_data) {
  shared_->context->usable_device();
  const Port* port = graph().find_port(id);
  if (port == nullptr) invalid("uid {} names no tensor of this graph", id);
  if (port->role != Role::constant) invalid("{} is no constant: bind it when the plan executes", port_text(*port));
  if (reshaped_) invalid("a reshaped plan has no constants of its own: set them on the plan with the ranges");
  if (shared_->is_lent)
    invalid("{} cannot be set again, as a plan that was made like this one shares it", port_text(*port));
  if (host_data == nullptr && shared_->constants.bytes_of_given(id) > 0)
    invalid("the data for the constant {} is null", port_text(*port));
  shared_->constants.set(id, host_data);
}

void GraphPlan::execute(std::span<const hone_binding> bindings, void* workspace, void* queue,
                        const std::function<void(size_t)>& after_step) const {
  shared_->context->usable_device();
  if (has_ranges()) invalid("the graph has sizes that are ranges: reshape the plan to one size, and execute that plan");
  for (const hone_binding& binding : bindings) {
    if (const Port* port = graph().find_port(binding.uid); port != nullptr && port->role == Role::constant)
      invalid("{} is bound, but it is a constant: set it on the plan", port_text(*port));
  }
  const Launch bound = sized_->rules->resolve(bindings, workspace, workspace_size());
  shared_->require_constants();
  const Schedule& schedule = shared_->schedule;
  const WorkspaceLayout& layout = sized_->workspace;
  const auto address_of = [&](BufferId id) {
    const ScheduledBuffer& buffer = schedule.buffers[id];
    if (buffer.is_constant()) return shared_->constants.address_of(id);
    if (buffer.kind == ScheduledBuffer::Kind::counted) return Address{sized_->counted.at(id).data()};
    return buffer.kind == ScheduledBuffer::Kind::bound ? bound.tensors[buffer.uid]
                                                       : Address{workspace, size_t(layout.buffers[id])};
  };
  for (size_t i = 0; i < sized_->steps.size(); ++i) {
    const BuiltStep& step = sized_->steps[i];
    step.run(address_of, {workspace, size_t(layout.scratch[&step.scheduled() - schedule.steps.data()])}, queue);
    if (after_step) after_step(i);
  }
}

}  // namespace hone::impl
