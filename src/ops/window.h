// The window that a convolution or a pooling in a graph slides over the spatial axes.
#pragma once

#include <algorithm>
#include <cstdint>

#include "hone/problem.hpp"
#include "ops/axes.h"

namespace hone::impl {

// An image has one to three spatial axes, and each list has a number for each of them, or one for all. `pad` comes
// before an axis and `pad_end` after it. In a graph's text, `pad_end` is `pad` by default.
struct Window {
  Extents stride{1}, dilation{1}, pad{0}, pad_end{0};
};

// Such a list for an image of this rank. The leading axes, which the image lacks, get `unused`.
inline Spatial per_axis(const Extents& list, size_t rank, int64_t unused) {
  Spatial all{unused, unused, unused};
  for (size_t axis = 0; axis < rank; ++axis) all[kAxes - rank + axis] = list[std::min(axis, list.size() - 1)];
  return all;
}

}  // namespace hone::impl
