#include "tools/cli/network/commands.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/log.h"
#include "ops/graph/text.h"
#include "tools/cli/network/execution.h"
#include "tools/cli/table.h"
#include "verify/graph/check.h"

namespace hone::impl::cli {
namespace {

const Network& only_network(const Inputs& inputs) {
  if (inputs.networks.size() != 1 || !inputs.items.empty()) {
    invalid("expected one model or graph, and there are {}, and {}", inputs.networks.size(),
            count_text(inputs.items.size(), "single problem"));
  }
  return inputs.networks.front();
}

}  // namespace

std::string check_network(const std::shared_ptr<Context>& context, const Network& network) {
  const translation::Translation whole = network.translate();
  const Graph& graph = whole.graph;
  std::set<SizeValues> all_sizes{network.choose_sizes(graph)};
  try {
    all_sizes.insert(network.choose_sizes(graph, {}, &NamedSize::least));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): not every size within the ranges need suit the operations.
  }
  // A model is checked with its own weights.
  std::map<int64_t, translation::Elements> stored;
  for (const auto& constant : whole.constants) stored[constant.uid] = constant.load();
  GraphPlan plan(context, graph, context->options, {.interrupted = interrupted});
  for (const SizeValues& sizes : all_sizes) {
    const GraphPlan sized = plan.has_ranges() ? plan.reshape(sizes) : plan;
    const auto given = [&](const Port& port) { return stored.contains(port.uid) ? stored[port.uid].get() : nullptr; };
    const GraphVerdict verdict = check_graph(graph, sizes, *context->device, GraphRunner::of(plan, sized),
                                             {.permits_int8 = (context->options.consent & kInt8) != 0, .given = given});
    const std::string place = plan.has_ranges() ? fmt::format("at {}: ", graph.sizes_text(sizes)) : "";
    if (!verdict.right()) return place + verdict.fault;
    const std::string figures =
        fmt::format("{}the check could decide {} of {} output values; their relative error is {:.2g}", place,
                    verdict.decided, verdict.elements, verdict.error);
    verdict.decided < verdict.elements / 2 ? warn(figures) : log_info(figures);
  }
  return "";
}

int run_network(const Arguments& arguments, Inputs& inputs) {
  const Network& network = only_network(inputs);
  const PortPaths given = port_paths(network, arguments.tensors_in, false),
                  wanted = port_paths(network, arguments.tensors_out, true);
  std::string flags;
  for (const std::string& name : network.port_names(false)) {
    if (!given.contains(name)) flags += fmt::format(" --in {}=FILE.npy", printable(name, 200));
  }
  if (wanted.empty()) {
    for (const std::string& name : network.port_names(true))
      flags += fmt::format(" --out {}=FILE.npy", printable(name, 200));
  }
  if (!flags.empty()) invalid("{} needs{}", network.source(), printable(flags, 2000));
  std::vector<OutputFile> files;
  for (const auto& [name, path] : wanted) {
    require_writable(path);
    files.emplace_back("--out " + name, path);
  }
  require_distinct(files);
  GivenArrays arrays(given);
  const Execution execution(inputs.context(), inputs.context()->options, network, std::move(arrays));
  execution.execute();
  const std::vector<std::string> outputs = network.port_names(true);
  for (const auto& [name, path] : wanted)
    write_file(path, execution.output(std::ranges::find(outputs, name) - outputs.begin()));
  if (arguments.json) print_json(plan_json(network, execution.plan()));
  return kDone;
}

int list_graphs(const Arguments& arguments) {
  const Inputs inputs(arguments, Purpose::showing);
  const std::string text = graph_text(only_network(inputs).translate().graph);
  arguments.json ? print_json({{"graph", text}}) : fmt::print("{}", text);
  return kDone;
}

int list_steps(const Arguments& arguments) {
  Inputs inputs(arguments, Purpose::showing);
  const Network& network = only_network(inputs);
  const Graph graph = network.translate().graph;
  const SizeValues sizes = network.choose_sizes(graph);
  const std::shared_ptr<Context>& context = inputs.context();
  const GraphPlan whole = at_place(network.source(), [&] { return GraphPlan(context, graph, context->options); });
  const Json plan = plan_json(network, whole.has_ranges() ? whole.reshape(sizes) : whole);
  if (arguments.json) {
    print_json(plan);
    return kDone;
  }
  Table table({"step", "operations", "source", "problem"});
  for (const Json& step : plan["steps"]) {
    table.add({printable(step["name"].get<std::string>()), printable(step["operations"].get<std::string>()),
               step.value("source", ""), step.value("problem", "")});
  }
  table.print();
  fmt::print("\n{}\n", plan["description"].get<std::string>());
  return kDone;
}

}  // namespace hone::impl::cli
