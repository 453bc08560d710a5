// The description (report.h) of what `hone tune` and `hone bench` have planned.
#pragma once

#include "tools/cli/plan_all.h"
#include "tools/cli/report/peak.h"

namespace hone::impl::cli {

// A plan's time is that of its race. For "tune", its rivals are timed against it; "bench" has times of its own.
// There may be fewer plans than the `problems` that were asked for.
Json describe_tuning(std::string_view command, const Arguments& arguments, const std::shared_ptr<Context>& context,
                     const std::vector<Plan>& plans, const Trials& trials, size_t problems);

// Once the layers have their final times, which `peak` must have noted.
void describe_shares(Json& report, const std::vector<Plan>& plans, const Peak& peak);

}  // namespace hone::impl::cli
