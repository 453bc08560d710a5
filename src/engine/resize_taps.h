// Where each position of a resized axis reads the input, for every device.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/resize/op.h"

namespace hone::impl {

// Output position p is the sum of weights[p * count + t] * input[sources[p * count + t]] over the taps t.
struct ResizeTaps {
  int64_t count;  // 1 for nearest, 2 for linear and 4 for cubic.
  std::vector<int64_t> sources;
  std::vector<double> weights;
};

// `axis` counts the spatial axes. A tap beyond the input reads its edge.
ResizeTaps resize_taps(const Resampling& resampling, size_t axis, int64_t input_size, int64_t output_size);

}  // namespace hone::impl
