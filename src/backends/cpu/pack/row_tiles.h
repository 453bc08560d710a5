// Divides the rows of a block into row tiles.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/microkernels/microkernel.h"

namespace hone::impl::cpu {

// The most that one block of A can have, by which scratch memory is sized.
struct BlockLimits {
  int64_t row_tiles, mr, kc;

  int64_t mc() const { return row_tiles * mr; }
};

// The values of mr among the row tiles of a RowTileCursor, and among those of any stretch of its tiles.
inline std::array<int64_t, 2> mr_values(int64_t rows, int64_t tiles) { return {rows / tiles, ceil_div(rows, tiles)}; }

// For MicrokernelArgs::d_row_offsets.
using RowOffsets = std::array<int64_t, kMaxMr + 1>;
constexpr RowOffsets row_offsets(int64_t stride) {
  RowOffsets offsets{};
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = int64_t(i) * stride;
  return offsets;
}
inline constexpr RowOffsets kNoRowOffsets{};  // For calls without an output.

// Walks through `tiles` row tiles whose sizes differ by at most one row. The larger ones come first.
class RowTileCursor {
 public:
  RowTileCursor(int64_t rows, int64_t tiles) : least_(rows / tiles), larger_(rows % tiles), tiles_(tiles) {}

  bool done() const { return tile_ == tiles_; }
  int64_t mr() const { return least_ + (tile_ < larger_ ? 1 : 0); }
  // The number of tiles from here on that have this mr.
  int64_t alike() const { return (tile_ < larger_ ? larger_ : tiles_) - tile_; }
  // The number of those that fit in `rows` rows.
  int64_t alike_within(int64_t rows) const { return rows < mr() ? 0 : std::min(alike(), rows / mr()); }

  // Returns the next `count` tiles as a run, and moves past them. The caller says where its rows are in A and D.
  RowTiles take(int64_t count, int64_t a_row_stride) {
    const RowTiles run{nullptr, 0, mr(), count, mr() * a_row_stride, row_, 0, nullptr};
    row_ += count * run.mr;
    tile_ += count;
    return run;
  }

 private:
  const int64_t least_, larger_, tiles_;
  int64_t tile_ = 0, row_ = 0;
};

// The row tiles of a plain matrix: a run for each of two values of mr, with one segment each.
struct MatrixRowTiles {
  // The result points into this object.
  std::span<RowTiles> fill(const void* a, int64_t row_stride, int64_t rows, int64_t tiles, int64_t depth) {
    size_t count = 0;
    for (RowTileCursor cursor(rows, tiles); !cursor.done(); ++count) {
      RowTiles& run = runs[count] = cursor.take(cursor.alike(), row_stride);
      segments[count] = {static_cast<const std::byte*>(a) + run.first_row * row_stride, nullptr, 0, depth};
      run.segments = &segments[count];
      run.segment_count = 1;
    }
    return {runs.data(), count};
  }

  std::array<RowTiles, 2> runs;
  std::array<Segment, 2> segments;
};

}  // namespace hone::impl::cpu
