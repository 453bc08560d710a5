// The one shape of work that GPU kernels know: a nest of loops, and operands whose places are affine in them.
//
//   D[batch, row, column] = sum over taps and channels of A * B
//
// Each of those five indices counts through some of the loops. A kernel sees only the indices, so one kernel serves
// every direction, layout and rank: what differs is which loops go where.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/integers.h"
#include "ops/tensors.h"

namespace hone::impl::gpu {

// Channels and features are those of one group. Cells are those of a Winograd tile, and points those of its transform.
enum Loop {
  kImage,
  kZ,
  kY,
  kX,
  kTapZ,
  kTapY,
  kTapX,
  kGroup,
  kChannel,
  kFeature,
  kCellY,
  kCellX,
  kPointY,
  kPointX,
  kSplit,
  kLoopCount
};
// Outermost first.
using Loops = std::vector<Loop>;
Loops operator+(Loops outer, const Loops& inner);

inline const Loops kPixelLoops{kImage, kZ, kY, kX}, kTapLoops{kTapZ, kTapY, kTapX};

struct Affine {
  int64_t origin = 0;
  std::array<int64_t, kLoopCount> steps{};

  void add(const Affine& other, int64_t times);
};

// An element exists only where `position` is `divisor` times a number from 0 to below `size`. That number, times
// `pitch`, is added to its place.
struct Bound {
  Affine position;
  int64_t size, divisor = 1, pitch = 0;
};

// Where a tensor starts: in bytes from the caller's tensor with this uid, or from the workspace.
struct Slot {
  static constexpr int64_t kWorkspace = 0;
  int64_t uid = kWorkspace;
  int64_t offset = 0;
};

struct Operand {
  Slot slot = {};
  Type type = Type::f32;
  int64_t zero = 0;
  Affine at = {};
  std::vector<Bound> bounds = {};
  // If set, columns lie in panels of this many, `panel_pitch` apart, and the last panel may be read to its end.
  int64_t panel = 0, panel_pitch = 0;
  // If set, each round of a repeated stage starts this many rows further on.
  int64_t rows_a_round = 0;

  // Adds a bound; where there is no divisor, its part of the place is affine too.
  void bound(const Affine& position, int64_t size, int64_t pitch, int64_t divisor = 1);
};

struct Nest {
  Nest() { extents.fill(1); }

  int64_t count(const Loops& loops) const;
  // The digits of an index as `affine` sees them. Those of one step are left out, and those that continue are joined.
  std::vector<Dim> digits(const Loops& loops, const Affine& affine) const;
  // What `affine` adds for each value of an index.
  std::vector<int64_t> offsets(const Loops& loops, const Affine& affine) const;
  // Places with no gaps between them, in this order.
  Affine dense(const Loops& order) const;
  // Whether runs of `width` values of an index, from each multiple of it on, are adjacent in memory.
  bool adjacent(const Loops& loops, const Operand& operand, int64_t width) const;
  // Drops the bounds that can never fail.
  void drop_idle_bounds();

  std::array<int64_t, kLoopCount> extents;
  Loops batch, row, column, tap;
  Loops channel;                        // One loop, or none. No bound depends on it.
  Loops cell_tap;                       // For transforms only: what the taps of D count through.
  std::optional<int64_t> rows_at_once;  // In one round, if that is not all.
  Operand a, d;
  std::optional<Operand> b;
  // Whether D is the problem's, to be written through its epilogue. `bias` then gives the place in bias and scale.
  bool final = false;
  Affine bias;
  bool sums_in_halves = false;  // If it has a B. A and B are then f16, and so is the arithmetic.
  // For Winograd's output transform only: the textbook product, for tiles that are not finite. Its taps count through a
  // tile's cells, and within those through the filter.
  std::shared_ptr<const Nest> direct;
};

// How large the sum of a product is.
struct Sizes {
  int64_t batches, rows, columns, taps, channels;

  int64_t terms() const { return taps * channels; }
};
Sizes sizes_of(const Nest& nest);

// The whole problem as one product. Only its A has bounds, so in a filter gradient that is the problem's B.
Nest product_of(const Problem& problem);
// Makes `operand` the windows of a tensor with these sizes and pitches. In a data gradient the windows are transposed.
void add_windows(Operand& operand, const ConvShape& shape, const std::array<Dim, kAxes>& axes);

// A convolution's taps and channels, in the order of its filter.
inline Loops window_loops(const Problem& p) {
  return p.conv.layout == Layout::nhwc ? kTapLoops + Loops{kChannel} : Loops{kChannel} + kTapLoops;
}

}  // namespace hone::impl::gpu
