// Picks one instruction set's copy of a function that Highway has compiled for each.
//
// Highway's own dispatch is global. Here the choice belongs to the device, so that tests can run every copy in one
// process.
#pragma once

#include <hwy/highway.h>

#include <array>

#include "backends/cpu/machine/machine.h"

namespace hone::impl::cpu {

template <class Function>
Function* pick(Isa isa, Function* baseline, const std::array<std::type_identity_t<Function*>, 5>& copies) {
  Function* copy = copies[static_cast<size_t>(isa)];
  return copy != nullptr ? copy : baseline;
}

}  // namespace hone::impl::cpu

// The copies are in the order of Isa.
#define HONE_FOR_ISA(isa, function)                                                               \
  pick(isa, &HWY_STATIC_DISPATCH(function),                                                       \
       {nullptr, HWY_CHOOSE_SSE4(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3(function), \
        HWY_CHOOSE_NEON(function)})

// Loops over registers must be unrolled whole, or their arrays would live in memory.
#define HONE_UNROLL _Pragma("GCC unroll 32")
