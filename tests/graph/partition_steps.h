// Partitions the lines of a graph, and shows the result in forms that tests can compare.
#pragma once

#include <string>
#include <vector>

#include "ops/graph/text.h"
#include "ops/text.h"
#include "partition/partition.h"

namespace hone::impl {

inline Schedule schedule_of(const std::string& lines, const PartitionRules& rules = {}) {
  return partition(parse_graph("graph\n" + lines), rules);
}

// The operations of each step, with blanks between.
inline std::string steps_of(const std::string& lines, const PartitionRules& rules = {}) {
  std::string steps;
  for (const ScheduledStep& step : schedule_of(lines, rules).steps)
    steps += (steps.empty() ? "" : " ") + step.label.operations;
  return steps;
}

inline std::vector<std::string> problems_in(const std::string& lines, const PartitionRules& rules = {}) {
  std::vector<std::string> problems;
  for (const ScheduledStep& step : schedule_of(lines, rules).steps) {
    if (step.is_problem()) problems.push_back(canonical_text(ranged_problem(step).value()));
  }
  return problems;
}

inline std::string replaced(std::string text, const std::string& part, const std::string& by) {
  return text.replace(text.find(part), part.size(), by);
}

}  // namespace hone::impl
