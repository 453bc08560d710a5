// A clamp that keeps NaN, in place, on OpenMP's threads.
#pragma once

#include "backends/onednn/module.h"

namespace hone::impl::onednn {

// The elements are floating-point ones, and the last dimension of `runs` has a stride of 1. The bounds are the
// bits of two such elements.
void clamp(const Operand& runs, std::array<int32_t, 2> bounds, void* data);

}  // namespace hone::impl::onednn
