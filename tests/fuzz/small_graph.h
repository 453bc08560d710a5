// What the fuzz targets do with a graph that they have read: they partition it and, if it is small, run it.
#pragma once

#include <algorithm>

#include "base/once.h"
#include "ops/graph/text.h"
#include "partition/partition.h"
#include "plan/context.h"
#include "plan/graph/graph_plan.h"
#include "target.h"
#include "verify/graph/check.h"

namespace hone::impl {

inline bool is_small(const Graph& graph) {
  constexpr double kMostElements = 2000;
  return std::ranges::all_of(graph.tensors(),
                             [](const GraphTensor& tensor) {
                               double elements = 1;
                               for (const Size& size : tensor.shape)
                                 elements *= double(std::max<int64_t>(size.most(), 1));
                               return elements <= kMostElements;
                             }) &&
         std::ranges::all_of(graph.ports(), [](const Port& port) {
           return std::ranges::all_of(port.strides, [](const Size& stride) { return stride.most() <= kMostElements; });
         });
}

// The plan must agree with the references at both ends of the ranges.
inline void try_out(const Graph& graph) {
  if (!unless_refused([&] { return partition(graph, {}); }) || !is_small(graph)) return;
  const auto& context = made_once([] { return std::make_shared<Context>("threads=1 db=none mode=heuristic"); });
  auto plan = unless_refused([&] { return GraphPlan(context, graph, context->options); });
  if (!plan) return;
  for (const auto end : {&NamedSize::least, &NamedSize::most}) {
    SizeValues values;
    for (const NamedSize& size : graph.sizes()) values.push_back(size.*end);
    const auto verdict = unless_refused([&] {
      const GraphPlan sized = plan->has_ranges() ? plan->reshape(values) : *plan;
      return check_graph(graph, values, *context->device, GraphRunner::of(*plan, sized));
    });
    if (verdict && !verdict->right()) std::fprintf(stderr, "%s\n%s", verdict->fault.c_str(), graph_text(graph).c_str());
    require(!verdict || verdict->right(), "a graph's plan is right");
    if (!plan->has_ranges()) return;
  }
}

}  // namespace hone::impl
