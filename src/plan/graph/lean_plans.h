// Keeps the kernels' packed constants and scratch memory from making a graph much larger than its tensors need.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "plan/graph/step_plans.h"

namespace hone::impl {

// `plans` are those of the distinct problems. A byte of packed constants has one price in the whole graph, so that
// bytes go where they buy most time, and a plan that does not earn its own gives way. So does one whose scratch memory
// would not fit beside the tensors that are alive in its step, if the whole graph is hardly slower for that. This is
// done only on the CPU, where a candidate that was not the first choice is sure to build.
void prefer_lean_plans(const std::shared_ptr<Context>& context, const Schedule& schedule,
                       const ScheduleProblems& problems, const Options& options, std::span<std::optional<Plan>> plans);

}  // namespace hone::impl
