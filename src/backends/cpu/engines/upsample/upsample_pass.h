// The pass of the engine `upsample`.
#pragma once

#include <memory>
#include <span>

#include "backends/cpu/engines/algorithm.h"

namespace hone::impl::cpu {

std::unique_ptr<Pass> make_upsample_pass(const Setting& s, std::span<const Correlation* const> phases,
                                         const Config& config);

}  // namespace hone::impl::cpu
