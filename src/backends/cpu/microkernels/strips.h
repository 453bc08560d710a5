// The kernels for depthwise convolutions and small groups: a strip of outputs along x, vectorised over channels.
//
// The strip's sums stay in registers while a window slides along each line of the input, so an input is loaded once for
// several taps. A vector holds the features of as many whole groups as fit. A group of several channels takes a pass
// over the filter for each, and the input is shuffled to bring each lane the channel that it needs. If a group has as
// many channels as features, the sums are rotated instead, which takes far fewer shuffles: between passes, every sum
// moves to the next lane of its group and so meets the next channel. The weights are packed so that each sum ends in
// its feature's lane.
//
// A filter gradient takes the same steps. It multiplies the window by dy, which is rotated as the sums would be, and
// adds the products to sums that are laid out like packed weights.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/microkernels/arithmetic.h"
#include "backends/cpu/microkernels/epilogue.h"
#include "base/integers.h"

namespace hone::impl::cpu {

// The most pixels in a portable forward kernel's strip. Every portable tile is one vector wide.
constexpr int kPortablePixels = 8;

// What a kernel is made for. It works through tiles of `pixels` outputs by `groups` groups. Pitches are in elements.
struct StripShape {
  bool gradient = false;
  Type type_a = Type::f32;
  int64_t zero_a = 0;
  int64_t taps = 1, stride = 1;  // Output p meets input p * stride + tap of the window.
  int64_t pixels = 1;
  Range inputs;  // Those of the window that exist.
  int64_t a_pitch = 0, d_pitch = 0;
  int64_t channels = 1, features = 1;     // Of one group.
  int64_t groups = 1, vector_groups = 1;  // In a tile, and in a whole vector.
  int64_t b_vector = 0;                   // The elements of B for one vector: [line][channel][tap][lane].
  // [pass][lane]: the lane of the input that each needs, or the feature whose rotated sum it holds. The first pass's
  // are also the rotation from each pass to the next. They follow from the numbers above.
  const int32_t* shuffles = nullptr;
  int64_t lines_ahead = 0;  // The lines of the input that are prefetched. With 0, nothing is.
  // Whether a strip has all of its pixels' channels and no gaps between them, in A and in D. Its tiles then prefetch
  // that memory in the order of its addresses, which main memory serves much faster, instead of each its own channels.
  bool a_in_order = false, d_in_order = false;
  // Whether each window is copied to adjacent lines of memory before its passes. Pixels that are a large power of two
  // apart share a few sets of the cache, so the window would not stay there. Only generated kernels heed this.
  bool copies = false;
  // These two are for generated filter gradients that make no copies.
  bool takes_rows = false;   // Whether a call may take several rows.
  bool looks_ahead = false;  // Whether the last vector of each cache line prefetches the next, in some of the window.

  int64_t reach() const { return (pixels - 1) * stride + taps; }
  // Those that the next strip does not share, if the stride is no longer than the filter.
  int64_t new_inputs() const { return pixels * stride; }
  // The outputs whose input for this tap exists.
  Range outputs_of(int64_t tap) const {
    return intersect({ceil_div(inputs.begin - tap, stride), ceil_div(inputs.end - tap, stride)}, {0, pixels});
  }
  bool rotates() const { return channels == features && channels > 1; }
  bool shuffles_inputs() const { return channels != features; }
};

// A line of the input, and the line of the filter that meets it. Offsets are in bytes.
struct FilterLine {
  int64_t a_offset, b_offset;
};

// One call of a kernel. Every pointer is at the first tile's channels.
struct Strip {
  const std::byte* a;  // Input 0 of the window, which need not exist. The lines' offsets count from here.
  const std::byte* b;  // The weights, or the sums of a filter gradient.
  const FilterLine *lines, *lines_end;
  int64_t tiles;  // At least one.
  const Output* output;
  int64_t column, channel;  // Of the first output, as in Sums.
  const float* dy;          // For a filter gradient, which has no `output`. `column` counts from here.
  int64_t channels_left;    // In a pixel of the input.
  // A later strip will be the first to touch this memory, so it is prefetched. It need not exist.
  const std::byte *next_a, *next_d;
  int64_t line_bytes;  // From one prefetched line of the input to the next.
  // With `takes_rows`: their number, and the steps from one to the next. All meet the same lines of the filter.
  int64_t rows, a_row_bytes, dy_row_bytes;
  std::byte* copies;  // Room for each line's window, in whole vectors of f32.
};

using StripKernel = void (*)(const Strip&, const StripShape&);

// For f32 or f64. A filter gradient is f32 throughout.
StripKernel portable_strip_kernel(const StripShape& shape, Arithmetic arithmetic, Isa isa);

}  // namespace hone::impl::cpu
