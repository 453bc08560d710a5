// The types and constants that the attributes of all operations share.
#pragma once

#include <array>
#include <cstdint>

namespace hone::impl {

// Images of lower rank have leading axes of size 1.
constexpr int kAxes = 3;
using Spatial = std::array<int64_t, kAxes>;
constexpr int64_t volume(const Spatial& sizes) { return sizes[0] * sizes[1] * sizes[2]; }

// The sizes that may be given at run time: the batch, then the axes of an image. A product's `m` is the last axis,
// and attention's queries and keys are the last two.
using RuntimeSizes = std::array<int64_t, 1 + kAxes>;

constexpr int64_t kDense = -1;  // A leading dimension or batch stride that leaves no gap.

}  // namespace hone::impl
