// The kernel for depthwise convolutions and small groups: a strip of outputs along x, vectorised over channels.
//
// The strip's sums stay in registers while a window slides along the input, so each input is loaded once for all the
// taps of a line. A vector holds the features of as many whole groups as fit. If a group has several channels, the
// input is shuffled to bring each lane the channel that it needs. If it has as many channels as features, the sums are
// rotated instead, which takes far fewer shuffles: after each pass over the taps, every sum moves to the next lane of
// its group and so meets the next channel. The weights are packed so that each sum ends in its feature's lane.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/microkernels/arithmetic.h"
#include "backends/cpu/microkernels/correlation.h"
#include "backends/cpu/microkernels/epilogue.h"

namespace hone::impl::cpu {

constexpr int kStripPixels = 8;

// A line of the input, and the lines of the filter that meet it for a strip's first and second row; -1 for none.
// Offsets are in elements.
struct FilterLine {
  int64_t a_offset;
  int64_t b_offset, next_b_offset;
};

// What all the strips of a correlation have in common.
struct StripShape {
  Axis x;
  int64_t spacing;                // Of a strip's outputs.
  int64_t channels, features;     // Of one group.
  int64_t groups, vector_groups;  // In all, and in one vector.
  int64_t passes;                 // Over the taps: 1 unless the sums are rotated.
  int64_t whole_vectors;          // Those for which a whole vector of A can be read.
  int64_t row_pitch;              // In D, from the first row of a strip to the second.
  int64_t b_vector;               // The elements of B for one vector: [line][channel][tap][lane].
  const int32_t* shuffles;        // [channel][lane]; or, if the sums are rotated, each one's previous lane.
  // A strip prefetches memory that a later strip will be the first to touch: for each of its rows, this many lines of
  // the input (0 for no prefetching), `a_ahead` elements apart, and the outputs `d_ahead` elements on.
  int64_t lines_ahead, a_ahead, d_ahead;
};

struct Strip {
  const std::byte* a;  // Channel 0 of the input at x = 0, from which the lines' offsets count.
  const std::byte* b;
  const FilterLine* lines;
  int64_t line_count;
  int64_t rows;
  int64_t first, pixels;  // The first output along x, and how many there are.
  int64_t d_offset;       // Of the first output.
  Range vectors;
  const Output* output;
};

struct StripKernel {
  void (*run)(const StripShape&, const Strip&);
  int64_t most_rows;  // Two rows share most of their inputs, but need 32 registers.
};

// For f32 or f64.
StripKernel strip_kernel(const StripShape& shape, Arithmetic arithmetic, Isa isa);

}  // namespace hone::impl::cpu
