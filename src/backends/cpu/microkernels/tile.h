// The register tile: the micro-kernel under every dense engine.
//
// A call computes `rows` rows of sums for one or more adjacent panels of B. Everything is counted in words (see
// arithmetic.h); pitches and steps are in bytes.
//
//   A   is given as segments, each a run of the sum for which every row has a pointer. So a convolution needs no im2col
//       buffer: a segment is a filter tap, and a row that falls in the padding points at zeros.
//   B   is read in place or from a packed copy. An `across` tile reads whole vectors of columns, so B must be padded to
//       them; an `along` tile reads vectors along the sum, and exactly the words of its segments.
//
// The tile adds `partial` if asked to. It then finishes the sums through `output`, writing only `columns` columns, or,
// without one, stores all its vectors to `partial`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/microkernels/arithmetic.h"
#include "backends/cpu/microkernels/epilogue.h"

namespace hone::impl::cpu {

constexpr int kMostTileRows = 8;  // More would not leave x86-64 a register for each row's pointer.
constexpr int kMostTileWidth = 4;

struct Segment {
  std::array<const std::byte*, kMostTileRows> rows;
  int64_t first;  // The word of the sum at which it starts, counted from `Tile::b`.
  int64_t length;
};

// All of a sum of `length` words, in rows that lie `pitch` apart.
inline Segment evenly_spaced(const void* first_row, int64_t pitch, int64_t length) {
  Segment segment;
  for (int r = 0; r < kMostTileRows; ++r) segment.rows[r] = static_cast<const std::byte*>(first_row) + r * pitch;
  segment.first = 0;
  segment.length = length;
  return segment;
}

// Memory that a later call will need. The tile prefetches it bit by bit, `step` bytes for each word of its sum.
struct Lookahead {
  const std::byte* next = nullptr;
  int64_t step = 0;
};

struct Tile {
  const Segment* segments;
  int64_t segment_count;
  int64_t a_offset;         // Is added to the pointers of the segments, so that groups can share them.
  int64_t a_step;           // From one word of a row to the next...
  const int32_t* a_places;  // ...unless this lists where each lies. Only `across` tiles take a list.
  const std::byte* b;
  int64_t b_step;  // `across`: from one word of the sum to the next. `along`: from one column to the next.
  int64_t panel_pitch;
  int64_t columns;  // Of all panels together. Only the last vector may be incomplete.
  Lookahead next_a, next_b;
  std::byte* partial;
  int64_t partial_pitch;
  bool add_partial;
  const Output* output;
  const int64_t* offsets;  // These three as in Sums.
  int64_t column;
  int64_t channel;
};

// `across` broadcasts a word of A over a vector of columns. `along` takes dot products, which suits few columns, and a
// B whose columns are contiguous and used too little to repay packing. `paired` is `across` as paired.h describes it.
enum class TileKind { across, along, paired };

// The tiles of one kind and arithmetic on one instruction set.
struct TileSet {
  int64_t lanes = 0;  // Words in a vector.
  int64_t unit = 0;   // Columns for each unit of a tile's width: `lanes` across, 1 along.
  bool paired = false;
  std::array<int, kMostTileWidth + 1> most_rows{};                                             // By width.
  std::array<std::array<void (*)(const Tile&), kMostTileRows + 1>, kMostTileWidth + 1> run{};  // By width and rows.
};

// `along` tiles exist for f32 and f64, and `paired` ones for f32.
const TileSet& tile_set(TileKind kind, Arithmetic arithmetic, Isa isa);
// The part of tile_set() that serves integers and bf16.
const TileSet& narrow_tile_set(Arithmetic arithmetic, Isa isa);

}  // namespace hone::impl::cpu
