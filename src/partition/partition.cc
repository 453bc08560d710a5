#include "partition/partition.h"

#include "ops/graph/typical_sizes.h"
#include "partition/lower/lowering.h"
#include "partition/memory.h"
#include "partition/rewrite/rewrite.h"

namespace hone::impl {

Schedule partition(const Graph& graph, const PartitionRules& rules) {
  const Graph rewritten = rewrite(graph, rules);
  const Dataflow flow(rewritten);
  Schedule schedule = lower(flow, find_fusions(flow, rules), rules.alignment);
  schedule.typical_sizes = typical_sizes(graph);
  work_in_place(schedule);
  return schedule;
}

}  // namespace hone::impl
