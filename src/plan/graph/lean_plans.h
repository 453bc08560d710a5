// Keeps the kernels' packed constants and scratch memory from making a graph much larger than its tensors need.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "plan/graph/step_plans.h"

namespace hone::impl {

// Replaces some of the `plans`, which are those of the distinct problems, by slower ones that take less memory. It goes
// by the measured times, or else by the cost model.
//
// - A byte of packed constants has one price in the whole graph: doubling the memory would have to save 10% of the
//   time. So early layers, whose filters are small, keep Winograd's transformed filters, while late layers keep only
//   their taps.
// - If a plan's scratch memory would make the workspace an eighth larger than the tensors need, the best candidate that
//   fits takes its place, as long as all such changes cost the graph no more than 1% of its time.
//
// Problems with ranges are left alone, and follow only the rule for near ties. This is done only on the CPU, where a
// candidate that was not the first choice is sure to build.
void prefer_lean_plans(const std::shared_ptr<Context>& context, const Schedule& schedule,
                       const ScheduleProblems& problems, const Options& options, std::span<std::optional<Plan>> plans);

}  // namespace hone::impl
