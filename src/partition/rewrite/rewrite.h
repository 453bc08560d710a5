// Rewrites a graph into an equal one that lowers better: patterns that were spelled out become single operations.
#pragma once

#include "partition/partition.h"

namespace hone::impl {

// The result has the same ports, and may have dead nodes. The sizes are to be checked against the original.
Graph rewrite(const Graph& graph, const PartitionRules& rules);

}  // namespace hone::impl
