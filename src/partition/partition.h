// From a graph to its schedule. docs/architecture.md describes the passes.
#pragma once

#include "ops/graph/graph.h"
#include "partition/schedule.h"

namespace hone::impl {

struct PartitionRules {
  bool fuse = true;
  bool has_attention = true;  // If not, attention that is spelled out stays so.
  int64_t alignment = 1;      // The bytes to which bound tensors are aligned, and which a problem assumes.
};

// It takes time in proportion to the graph, and reads no constant but the literals.
Schedule partition(const Graph& graph, const PartitionRules& rules);

}  // namespace hone::impl
