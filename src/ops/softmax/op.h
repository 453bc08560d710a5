// Softmax and its logarithm along one axis of a floating-point tensor.
#pragma once

#include <cstdint>

namespace hone::impl {

// A line that holds NaN or plus infinity, or nothing but minus infinity, is NaN throughout.
struct SoftmaxOp {
  int64_t axis = -1;
  bool log = false;
};

}  // namespace hone::impl
