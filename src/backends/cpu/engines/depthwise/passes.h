// The passes for convolutions whose groups are no wider than a vector.
#pragma once

#include <memory>
#include <span>

#include "backends/cpu/engines/algorithm.h"

namespace hone::impl::cpu {

std::unique_ptr<Pass> make_depthwise_pass(const Setting& setting, std::span<const Correlation* const> phases,
                                          const Config& config);

}  // namespace hone::impl::cpu
