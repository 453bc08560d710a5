#include "tools/cli/network/execution.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace hone::impl::cli {

Execution::Execution(const std::shared_ptr<Context>& context, const Options& options, const Network& network,
                     GivenArrays arrays)
    : device_(*context->device) {
  const translation::Translation whole = network.translate(arrays.shapes());
  const Graph& graph = whole.graph;
  const SizeValues sizes = network.choose_sizes(graph, arrays.shapes());
  double all_bytes = 0;
  for (const Port& port : graph.ports()) {
    const NpyLayout layout = layout_of(graph, port, sizes);
    if (port.role != Role::output) arrays.require_shape(port.name, layout);
    all_bytes += double(span_bytes(layout));
  }
  require_memory(device_, int64_t(std::min(all_bytes, 0x1p62)), "holding the tensors of " + network.source());
  for (const Port& port : graph.ports()) {
    if (port.role == Role::constant) continue;
    const NpyLayout layout = layout_of(graph, port, sizes);
    const Buffer& buffer = buffers_[port.uid] = Buffer(device_, span_bytes(layout));
    bindings_.push_back({port.uid, buffer.data(), 0});
    if (port.role == Role::output) continue;
    const std::vector<std::byte> bytes = arrays.take(port.name, layout);
    if (!bytes.empty()) device_.upload({buffer.data()}, bytes.data(), bytes.size());
  }

  GraphPlan planned =
      at_place(network.source(), [&] { return GraphPlan(context, graph, options, {.interrupted = interrupted}); });
  std::map<int64_t, const translation::Translation::Constant*> stored;
  for (const auto& constant : whole.constants) stored[constant.uid] = &constant;
  for (const Port& port : graph.ports()) {
    if (port.role != Role::constant) continue;
    if (stored.contains(port.uid))
      planned.set_constant(port.uid, at_place(network.source(), stored[port.uid]->load).get());
    else
      planned.set_constant(port.uid, arrays.take(port.name, layout_of(graph, port, sizes)).data());
  }
  plan_ = planned.has_ranges() ? planned.reshape(sizes) : planned;
  workspace_ = Buffer(device_, plan_->workspace_size());
}

void Execution::execute(const std::function<void(size_t)>& after_step) const {
  plan_->execute(bindings_, workspace_.data(), nullptr, after_step);
}

std::string Execution::output(size_t index) const {
  const Graph& graph = plan_->graph();
  std::vector<const Port*> outputs;
  for (const Port& each : graph.ports()) {
    if (each.role == Role::output) outputs.push_back(&each);
  }
  const Port* port = outputs.at(index);
  const Buffer& buffer = buffers_.at(port->uid);
  std::vector<std::byte> bytes(buffer.size());
  if (!bytes.empty()) device_.download(bytes.data(), {buffer.data()}, bytes.size());
  return write_npy(layout_of(graph, *port, plan_->sizes()), bytes.data());
}

Json plan_json(const Network& network, const GraphPlan& plan, const std::vector<double>& seconds) {
  Json sizes = Json::object(), steps = Json::array();
  for (size_t i = 0; i < plan.sizes().size(); ++i) sizes[plan.graph().sizes()[i].name] = plan.sizes()[i];
  for (const StepSummary& step : plan.steps()) {
    Json entry{{"name", step.name}, {"operations", step.operations}};
    if (step.plan != nullptr) {
      entry.update({{"problem", canonical_text(step.plan->problem())},
                    {"tag", step.plan->measurement().tag},
                    {"source", name(step.plan->source())},
                    {"flops", step.plan->problem().flops()}});
    }
    if (!seconds.empty()) entry["seconds"] = seconds[steps.size()];
    steps.push_back(std::move(entry));
  }
  return {{"input", network.source()},         {"sizes", sizes},
          {"description", plan.description()}, {"workspace", plan.workspace_size()},
          {"live_bytes", plan.live_bytes()},   {"steps", steps}};
}

}  // namespace hone::impl::cli
