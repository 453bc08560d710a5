// Which nodes of a graph hone takes, and in which regions.
//
// Each node that hone can run is a candidate. Nodes are numbered by how often a path to them leaves the candidates, and
// the connected candidates with one number are a region, so no set of regions can form a cycle.
//
// A node that cannot be translated beforehand, because an input's rank is unknown or its elements decide a shape, is a
// region by itself and is translated when it runs. That is done only with claim=all, or where the host may refuse the
// node. The bodies of If, Loop and Scan are offered as graphs of their own, whose inputs and outputs all count as
// borders.
#pragma once

#include <vector>

#include "frontends/onnxruntime/survey.h"
#include "plan/context.h"

namespace hone::impl::provider {

// Each claim has indices into the graph's nodes. No path leaves a claim and comes back to it, also when the others are
// fused. $HONE_LOG is told what is left to the host, and why.
std::vector<std::vector<size_t>> claims_on(const HostGraph& graph, const Survey& survey, const Context& context);

}  // namespace hone::impl::provider
