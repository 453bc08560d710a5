// The pass of the engine `stem`.
#pragma once

#include <memory>

#include "backends/cpu/engines/algorithm.h"

namespace hone::impl::cpu {

std::unique_ptr<Pass> make_stem_pass(const Setting& setting, const Correlation& gradient, const Config& config);

}  // namespace hone::impl::cpu
