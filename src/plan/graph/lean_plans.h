// Keeps the kernels' scratch memory from making a graph's workspace much larger than its tensors need.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "plan/graph/step_plans.h"

namespace hone::impl {

// `plans` are those of the distinct problems. One whose scratch memory would not fit beside the tensors that are alive
// in its step gives way to the best candidate that does fit, if the whole graph is hardly slower for that. This is done
// only on the CPU, where a candidate that was not the first choice is sure to build.
void prefer_lean_plans(const std::shared_ptr<Context>& context, const Schedule& schedule,
                       const ScheduleProblems& problems, const Options& options, std::span<std::optional<Plan>> plans);

}  // namespace hone::impl
