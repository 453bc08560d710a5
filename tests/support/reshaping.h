// Holds the sizes of a plan with ranges to the reference.
#pragma once

#include "plan/planning.h"

namespace hone::impl {

Plan plan_for(const std::shared_ptr<Context>& context, const std::string& problem, const std::string& options = "",
              const Plan* like = nullptr);

// Fails the test unless the plan for these sizes keeps to the format and the workspace of `ranged`.
Plan expect_reshaped(const Plan& ranged, const RuntimeSizes& sizes);

// The same, and it must give the right result from constants that `ranged` has packed.
void expect_right_at(const Device& device, const Plan& ranged, const RuntimeSizes& sizes);

}  // namespace hone::impl
