// A tensor's logical indices, apart from the channel.
#pragma once

#include <cstdint>

#include "graph/tensor.h"
#include "ops/axes.h"

namespace hone::impl {

// An index along the outer dimension, and a position on each spatial axis.
struct Point {
  int64_t outer;
  Spatial at;
};

inline Point point_of(int64_t index, const Spatial& sizes) {
  return {index / volume(sizes),
          {index / (sizes[1] * sizes[2]) % sizes[0], index / sizes[2] % sizes[1], index % sizes[2]}};
}

inline int64_t offset_of(const Tensor& t, int64_t outer, const Spatial& at) {
  return outer * t.dims[0].stride + at[0] * t.dims[1].stride + at[1] * t.dims[2].stride + at[2] * t.dims[3].stride;
}

}  // namespace hone::impl
