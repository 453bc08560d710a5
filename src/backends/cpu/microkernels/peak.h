// Multiply-adds and nothing else, to find the processor's peak rate.
#pragma once

#include <cstdint>

#include "backends/cpu/machine/machine.h"

namespace hone::impl::cpu {

// Returns the floating-point operations done.
double spin_multiply_adds(Isa isa, int64_t rounds);

}  // namespace hone::impl::cpu
