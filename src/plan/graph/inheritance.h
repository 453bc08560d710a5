// Which constants one graph's plan can take from another's, so that they need not be given or packed again.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "ops/graph/graph.h"
#include "partition/schedule.h"

namespace hone::impl {

// Both graphs must be forms of one network: a name that they share means the same constant, or the same operation.
struct Inheritance {
  Inheritance(const Graph& graph, const Schedule& schedule, const Graph& parent_graph, const Schedule& parent);

  // For each buffer, the parent's with the same elements.
  std::vector<std::optional<BufferId>> buffers;
  // Problems, also among those that fold, each with a step of the parent that packs the elements of its B.
  std::vector<std::pair<const ScheduledStep*, size_t>> packings;
};

}  // namespace hone::impl
