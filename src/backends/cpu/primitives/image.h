// A tensor [N, C, axes] of a pooling or a resampling, and the walk over its pixels.
#pragma once

#include "backends/cpu/primitives/step_kernel.h"
#include "ops/axes.h"

namespace hone::impl::cpu::primitives {

struct Image {
  explicit Image(const Strided& tensor)
      : rank(tensor.extents.size() - 2),
        batch(tensor.extents[0]),
        channels(tensor.extents[1]),
        batch_stride(tensor.strides[0] * bytes_of(tensor.type, 1)) {
    for (size_t axis = 0; axis < rank; ++axis) {
      sizes.at(kAxes - rank + axis) = tensor.extents[2 + axis];
      strides.at(kAxes - rank + axis) = tensor.strides[2 + axis] * bytes_of(tensor.type, 1);
    }
  }

  int64_t pixels() const { return batch * volume(sizes); }

  // Calls visit(n, z, y, range of x, address of the first pixel) for each line's part of a range of all the pixels.
  template <class Visit>
  void for_each_line(std::byte* data, Range range, const Visit& visit) const {
    for (int64_t line = range.begin / sizes[2]; line * sizes[2] < range.end; ++line) {
      const int64_t plane = line / sizes[1], y = line % sizes[1], z = plane % sizes[0], n = plane / sizes[0];
      const Range x = intersect({0, sizes[2]}, {range.begin - line * sizes[2], range.end - line * sizes[2]});
      visit(n, z, y, x, data + n * batch_stride + z * strides[0] + y * strides[1] + x.begin * strides[2]);
    }
  }

  size_t rank;
  int64_t batch, channels, batch_stride;
  Spatial sizes{1, 1, 1}, strides{};  // Strides are in bytes.
};

}  // namespace hone::impl::cpu::primitives
