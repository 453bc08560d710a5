// The kernel for the filter gradient of a depthwise convolution.
#pragma once

#include <cstdint>

#include "backends/cpu/machine/machine.h"
#include "backends/cpu/microkernels/correlation.h"

namespace hone::impl::cpu {

// Adds to `sums`, which is [tap][channel], the filter gradient of a depthwise correlation over one line of its outputs.
struct GradientLine {
  const float* x;   // The input line at position 0.
  const float* dy;  // The line of gradients.
  Axis axis;
  int64_t channels;
  float* sums;
  int64_t sum_pitch;
};
void (*gradient_line_kernel(Isa isa))(const GradientLine&);

}  // namespace hone::impl::cpu
