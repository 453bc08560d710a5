// From a graph to its schedule. docs/architecture.md describes the passes.
#pragma once

#include "ops/graph/graph.h"
#include "partition/schedule.h"

namespace hone::impl {

struct PartitionRules {
  bool fuse = true;
  bool has_attention = true;  // If not, attention that is spelled out stays so.
  // If not, what is dequantised is computed in reals, and grouped weights are widened.
  bool keeps_quantized = true;
  Type byte_type = Type::u8;  // As the device says.
  int64_t alignment = 1;      // The bytes to which bound tensors are aligned, and which a problem assumes.
};

// It takes time in proportion to the graph, and reads no constant but the literals.
Schedule partition(const Graph& graph, const PartitionRules& rules);

}  // namespace hone::impl
