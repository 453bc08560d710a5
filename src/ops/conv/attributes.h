// The attributes of a convolution.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "hone/problem.hpp"
#include "ops/axes.h"

namespace hone::impl {

struct ConvShape {
  Direction dir = Direction::fprop;
  int rank = 0;
  int64_t n = 1, c = 0, k = 0, groups = 1;
  Spatial in{1, 1, 1}, filter{1, 1, 1}, stride{1, 1, 1}, dilation{1, 1, 1}, pad{}, pad_end{};
  bool flip = false;
  Layout layout = Layout::nhwc;

  Spatial out() const;
  // How many input positions the dilated filter spans on an axis.
  int64_t reach(int axis) const { return dilation[axis] * (filter[axis] - 1) + 1; }
  // Whether some padding is negative.
  bool crops() const { return std::ranges::min(pad) < 0 || std::ranges::min(pad_end) < 0; }
};

// How many channels a layout keeps together: V in graph/tensor.h.
int64_t interleave(Layout layout);

// In the order of their enumerations.
inline constexpr std::array<std::string_view, 3> kDirectionNames{"fprop", "dgrad", "wgrad"};
inline constexpr std::array<std::string_view, 4> kLayoutNames{"nhwc", "nchw", "nc32hw32", "nc64hw64"};

inline std::string_view name(Direction value) { return kDirectionNames.at(static_cast<size_t>(value)); }
inline std::string_view name(Layout value) { return kLayoutNames.at(static_cast<size_t>(value)); }

}  // namespace hone::impl
