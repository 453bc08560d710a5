// relu and relu6 that keep NaN, in place, on OpenMP's threads.
#pragma once

#include "backends/onednn/module.h"

namespace hone::impl::onednn {

// The elements are floating-point ones, and the last dimension of `runs` has a stride of 1.
void clamp(const Operand& runs, bool to_six, void* data);

}  // namespace hone::impl::onednn
