// For a correlation with nothing to sum: its part of D is the epilogue of zeros.
#pragma once

#include <memory>

#include "backends/cpu/engines/algorithm.h"

namespace hone::impl::cpu {

std::unique_ptr<Pass> make_empty_pass(const Correlation& correlation, int64_t threads);

}  // namespace hone::impl::cpu
