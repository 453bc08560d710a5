// Which tiles are accurate enough: larger ones round more in floats, and overflow sooner in integers.
#pragma once

#include <cstdint>

#include "backends/cpu/engines/winograd/tiling.h"

namespace hone::impl::cpu {

// The variance of an f32 tile's rounding errors over that of the textbook sum.
double variance_growth(const AxisTransforms& transforms, bool filter_gradient);

// For sums of so many transformed terms in f32.
bool keeps_error_bound(const AxisTransforms& transforms, bool filter_gradient, int64_t terms);

// Whether no inputs and weights in these ranges can leave 16 bits when they are transformed, and no sum of `terms` of
// their products can be too large to be recovered from its multiple. Steps on the way may wrap round.
bool stays_exact(const AxisTransforms& transforms, Range inputs, Range weights, int64_t terms);

}  // namespace hone::impl::cpu
