#include "graph/graph_check.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/fail.h"
#include "graph/random_graphs.h"
#include "ops/graph/text.h"
#include "plan/context.h"

namespace hone::impl {

GraphVerdict graph_verdict(const std::shared_ptr<Context>& context, const Graph& graph, std::string_view options,
                           std::vector<SizeValues> sizes, const GraphCheckOptions& how) {
  for (uint64_t i = 0, count = sizes.empty() ? 3 : 0; i < count; ++i) {
    const SizeValues values = random_sizes(graph, 3 * how.seed + i);
    if (std::ranges::find(sizes, values) == sizes.end()) sizes.push_back(values);
  }
  GraphVerdict all;
  std::string place;
  try {
    GraphPlan plan(context, graph, plan_options(context->options, options));
    for (const SizeValues& values : sizes) {
      place = values.empty() ? "" : fmt::format("at {}: ", graph.sizes_text(values));
      const GraphPlan sized = plan.has_ranges() ? plan.reshape(values) : plan;
      const GraphVerdict verdict = check_graph(graph, values, *context->device, GraphRunner::of(plan, sized), how);
      all = {verdict.fault, std::max(all.error, verdict.error), all.elements + verdict.elements,
             all.decided + verdict.decided};
      if (!all.right()) break;
    }
  } catch (const std::exception& error) {
    all.fault = fmt::format("error: {}", error.what());
  }
  if (!all.right()) all.fault.insert(0, place);
  return all;
}

GraphVerdict expect_graph_right(const std::shared_ptr<Context>& context, const Graph& graph, std::string_view options,
                                const std::vector<SizeValues>& sizes, const GraphCheckOptions& how) {
  GraphVerdict verdict = graph_verdict(context, graph, options, sizes, how);
  if (verdict.right()) return verdict;
  const auto fault_of = [&](const Graph& part) { return graph_verdict(context, part, options, sizes, how).fault; };
  // A part may be refused for a reason of its own, such as indices that have lost their range.
  const auto fails_alike = [&](const Graph& part) {
    const std::string fault = fault_of(part);
    return fault.find("error: ") == std::string::npos ? !fault.empty() : fault == verdict.fault;
  };
  const Graph small = shrunk(graph, fails_alike);
  ADD_FAILURE() << fmt::format(
      "{}\nwith '{}' and seed={} extreme={} misaligned={} on {}\nOf {} operations, these have this fault: {}\n{}",
      verdict.fault, options, how.seed, how.extreme, how.misaligned, context->device->fingerprint(),
      graph.nodes().size(), fault_of(small), graph_text(small));
  return verdict;
}

}  // namespace hone::impl
