// The one shape of work that CPU kernels know:
//
//   D[pixel, group, feature] = sum over taps and channels of A[pixel's window at tap, group, channel]
//                                                           * B[group, tap, channel, feature]
//
// A forward convolution is one. A matrix product is one with a single tap, and its batch as groups. A data gradient is
// one for each phase of the stride. A filter gradient is a matrix product whose B is the windows of another.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/integers.h"
#include "ops/problem.h"

namespace hone::impl::cpu {

// The places of a correlation's axes.
constexpr int kImage = 0, kZ = 1, kY = 2, kX = 3;

// Output `o` reads, for tap `t`, the input at origin + o * stride + t * dilation. Positions outside count as zero.
struct Axis {
  int64_t in = 1, out = 1, taps = 1, stride = 1, dilation = 1, origin = 0;
  int64_t a_pitch = 0, b_pitch = 0, d_pitch = 0;  // Elements from one input, tap and output to the next.

  int64_t position(int64_t output, int64_t tap = 0) const { return origin + output * stride + tap * dilation; }
  bool contains(int64_t position) const { return uint64_t(position) < uint64_t(in); }
  // Which of `count` positions, `step` apart from `first` on, lie inside the input.
  Range inside(int64_t first, int64_t step, int64_t count) const {
    const int64_t begin = std::clamp<int64_t>(step == 1 ? -first : ceil_div(-first, step), 0, count);
    return {begin, std::clamp(step == 1 ? in - first : ceil_div(in - first, step), begin, count)};
  }
  Range taps_inside(int64_t output) const { return inside(position(output), dilation, taps); }
  Range outputs_inside(int64_t tap) const { return inside(position(0, tap), stride, out); }
  // The outputs whose every tap is inside.
  Range interior() const { return intersect(outputs_inside(0), outputs_inside(taps - 1)); }
  bool pointwise() const { return taps == 1 && stride == 1 && origin == 0 && in == out; }
};

struct Correlation {
  static constexpr int kRank = 4;

  std::array<Axis, kRank> axes;
  int64_t groups = 1, channels = 1, features = 1;  // Channels and features are those of one group.
  // Pitches in elements. Features are adjacent in D.
  int64_t a_group = 0, a_channel = 1;
  int64_t b_group = 0, b_channel = 0, b_feature = 0, b_origin = 0;
  int64_t d_group = 0, d_origin = 0;
  int64_t bias_group = 0;  // From one group's first element of bias and scale to the next's.
  // For a filter gradient, the forward correlation. Its A is our B: our channel is its pixel, our feature its tap and
  // channel. Its D is our A.
  std::shared_ptr<const Correlation> forward;

  bool is_filter_gradient() const { return forward != nullptr; }
  // The correlation that has the problem's windows.
  const Correlation& windows() const { return forward ? *forward : *this; }
  int64_t pixels() const { return axes[kImage].out * axes[kZ].out * axes[kY].out * axes[kX].out; }
  int64_t inputs() const { return axes[kImage].in * axes[kZ].in * axes[kY].in * axes[kX].in; }
  int64_t taps() const { return axes[kZ].taps * axes[kY].taps * axes[kX].taps; }
  int64_t terms() const { return taps() * channels; }
  // Whether A is a plain matrix, with a row for each pixel. The one window of an outer axis may lie in the padding.
  bool flat() const {
    return axes[kX].pointwise() && axes[kX].out == pixels() && taps() == 1 && inputs() == pixels() &&
           axes[kY].origin == 0 && axes[kZ].origin == 0;
  }
  // Whether it is one in column order: its rows are adjacent, and its channels are not.
  bool column_major() const { return flat() && a_channel != 1 && (axes[kX].a_pitch == 1 || pixels() == 1); }
  // Where a tap's weights start in B. Taps are numbered with x fastest.
  int64_t b_offset(int64_t tap) const;
  // The coordinates of a pixel, by axis.
  std::array<int64_t, kRank> place(int64_t pixel) const;
  int64_t d_offset(int64_t pixel) const;
};

// The correlations that together write all of D. Those with no taps or no channels have sums of zero.
// The problem is real, its layout is nhwc, and its D is row major.
std::vector<Correlation> correlations_of(const Problem& problem);

// A data gradient by the phases of its outer axes only; nothing for any other problem. Along x, these are the
// transposes of correlations: for tap `t`, input `i` adds to the output at position(i, t).
std::vector<Correlation> line_correlations_of(const Problem& problem);

}  // namespace hone::impl::cpu
