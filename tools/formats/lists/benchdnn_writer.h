// Problems as the lines of a batch file of benchdnn.
#pragma once

#include <string>

#include "ops/problem.h"

namespace hone::impl::lists {

// The nearest that benchdnn can state, on a line that does not depend on those before it. Throws if nothing is near.
std::string benchdnn_line(const Problem& problem);

}  // namespace hone::impl::lists
