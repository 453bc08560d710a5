// A convolution in a graph, and the gradient of its filter.
#pragma once

#include <cstdint>

#include "ops/window.h"

namespace hone::impl {

// The inputs are x [N, C, axes], a filter [K, C / groups, axes] and an optional bias [K], all of one floating-point
// type. Only x's batch and spatial sizes may vary. The filter of a transposed one is [C, K / groups, axes].
//
// By default the stride and the dilation are 1, `pad` is 0, and `pad_end` is `pad`. Each has one number for each of the
// one to three spatial axes, or one for all. A negative padding crops, and only N may be 0. With span = (filter - 1) *
// dilation + 1, the number of outputs along an axis is
//
//   conv             (in + pad + pad_end - span) / stride + 1
//   conv_transpose   (in - 1) * stride + span + output_pad - pad - pad_end
struct ConvOp {
  Window window;
  int64_t groups = 1;
  bool transposed = false;
  Extents output_pad{0};  // Further outputs of a transposed one, at the end of each axis. Each is below the stride.
};

// The inputs are a convolution's x [N, C, axes] and the gradient of its result, [N, K, axes]. The output has the shape
// of its filter, and is summed over the batch, which must not be empty. The gradient of x needs no operation of its
// own, as it is a transposed convolution.
struct FilterGradientOp {
  Extents filter;
  Window window;
  int64_t groups = 1;
};

}  // namespace hone::impl
