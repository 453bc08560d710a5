// The description (report.h) of what `hone kernel` has found.
#pragma once

#include "tools/cli/kernel.h"

namespace hone::impl::cli {

Json describe_search(const Arguments& arguments, const Subject& subject, const Findings& findings);

}  // namespace hone::impl::cli
