// A convolution in a graph.
#pragma once

#include <cstdint>

#include "ops/window.h"

namespace hone::impl {

// The inputs are x [N, C, axes], a filter [K, C / groups, axes] and an optional bias [K], all of one floating-point
// type. Only x's batch and spatial sizes may vary. The filter of a transposed one is [C, K / groups, axes].
struct ConvOp {
  Window window;
  int64_t groups = 1;
  bool transposed = false;
  Extents output_pad{0};  // Further outputs of a transposed one, at the end of each axis. Each is below the stride.
};

}  // namespace hone::impl
