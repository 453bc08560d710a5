// Problems as the lines of a batch file of benchdnn.
#pragma once

#include <string>

#include "ops/problem.h"

namespace hone::impl::lists {

// The nearest problem that benchdnn can state, on a line that needs no earlier one. Throws if there is none.
std::string benchdnn_line(const Problem& problem);

}  // namespace hone::impl::lists
