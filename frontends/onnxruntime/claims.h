// Which nodes of a graph hone takes, and in which regions.
#pragma once

#include <vector>

#include "frontends/onnxruntime/survey.h"
#include "plan/context.h"

namespace hone::impl::provider {

// Each claim has indices into the graph's nodes. No path leaves a claim and comes back to it, also when the others are
// fused. $HONE_LOG is told what is left to the host, and why.
std::vector<std::vector<size_t>> claims_on(const HostGraph& graph, const Survey& survey, const Context& context);

}  // namespace hone::impl::provider
