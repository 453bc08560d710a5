// Holds the plan for a graph to the references, on any device.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "plan/graph/graph_plan.h"
#include "verify/graph/check.h"

namespace hone::impl {

// Plans the graph once, with these plan options, and checks it at each of the sizes. Without sizes, a graph with ranges
// is checked at three random ones. An error of the plan is a fault too. The figures are those of all checks together.
GraphVerdict graph_verdict(const std::shared_ptr<Context>& context, const Graph& graph, std::string_view options = "",
                           std::vector<SizeValues> sizes = {}, const GraphCheckOptions& how = {});

// The same, but a fault is a test failure, which shows the smallest part of the graph that has one.
GraphVerdict expect_graph_right(const std::shared_ptr<Context>& context, const Graph& graph,
                                std::string_view options = "", const std::vector<SizeValues>& sizes = {},
                                const GraphCheckOptions& how = {});

}  // namespace hone::impl
