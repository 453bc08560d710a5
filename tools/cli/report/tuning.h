// The description (report.h) of what `hone tune` and `hone bench` have planned.
#pragma once

#include "tools/cli/plan_all.h"
#include "tools/cli/reading.h"
#include "tools/cli/report/peak.h"
#include "tools/cli/sizes.h"

namespace hone::impl::cli {

// It has a layer for each of `sizes`, whose plans are `plans`. Their times are those of the races. For "tune", the
// rivals are timed against each plan; "bench" has times of its own. An interrupt may leave some of the inputs out.
Json describe_tuning(std::string_view command, const Arguments& arguments, const std::shared_ptr<Context>& context,
                     std::span<const SizedProblem> sizes, const std::vector<Plan>& plans, const Trials& trials,
                     const Inputs& inputs);

// Once the layers have their final times, which `peak` must have noted.
void describe_shares(Json& report, const std::vector<Plan>& plans, const Peak& peak);

}  // namespace hone::impl::cli
