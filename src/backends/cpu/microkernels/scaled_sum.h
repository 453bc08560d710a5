// From one or two runs of quantised numbers, or one of f32, to a run of quantised numbers, in one pass.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/machine/machine.h"
#include "graph/types.h"

namespace hone::impl::cpu {

// round(clamp(x, low, high)) + zero, saturated. x is the sum of the bias and of each run times its factor. A run of
// f32 is divided by its factor instead, and has no bias.
struct ScaledSum {
  std::array<const std::byte*, 2> from;
  std::array<float, 2> factors;
  float bias, low, high, zero;
  std::byte* to;
  int64_t count;
};

using ScaledSumKernel = void (*)(const ScaledSum&);

// `from` is f32 or, like `to`, one of the types of 8 bits. Null for two such types that differ.
ScaledSumKernel scaled_sum_kernel(Isa isa, Type from, Type to, size_t runs);

}  // namespace hone::impl::cpu
