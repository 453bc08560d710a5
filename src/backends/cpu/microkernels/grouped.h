// Micro-kernels for weights that are quantised in groups. They decode them in registers, so B is never widened.
//
// B lies as panels of kPanelVectors vectors of columns. A lane is one column's word of unsigned codes: four of 8 bits,
// or eight of 4, whose first four are the low halves of the bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/machine/machine.h"

namespace hone::impl::cpu {

constexpr int kPanelVectors = 2, kMostGroupedRows = 12;

// A block of a row of A, rounded to 8 bits. It has 16 or 32 terms.
struct alignas(16) Int8Block {
  std::array<int8_t, 32> codes;
  float step;
  int32_t of_zero_point;  // The sum of the codes, times minus B's zero point.
  float sum;              // Of the rounded values.
};

// The same for exact sums, with 16 terms.
struct FloatBlock {
  std::array<float, 16> values;
};

// Some rows of A times one panel.
struct GroupedTile {
  const void* a;  // For each block of terms, that of each row.
  const std::byte* codes;
  const float* scales;   // For each group, the panel's.
  const float* offsets;  // The same, or null if there are none.
  int64_t blocks, blocks_of_a_group;
  int32_t zero;
  int32_t block_terms;
  float* sums;  // They are written, a row every `pitch` floats.
  int64_t pitch;
  // Memory that is wanted next. This many bytes of it are prefetched for each block.
  const std::byte* ahead;
  int64_t bytes_ahead;
};

struct GroupedKernels {
  using Kernel = void (*)(const GroupedTile&);
  // By whether the codes have 8 bits, and by the rows less 1. Null where there are too few registers or no instruction.
  using Table = std::array<std::array<Kernel, kMostGroupedRows>, 2>;

  int64_t lanes;
  Table exact, with_byte_dots, without_byte_dots;
  // Rounds `blocks` blocks of `terms` floats. It writes every `pitch`-th block from `to` on.
  void (*round_row)(const float* row, int64_t blocks, int64_t terms, int32_t zero, Int8Block* to, int64_t pitch);
};

const GroupedKernels& grouped_kernels(Isa isa);

}  // namespace hone::impl::cpu
