// How the dense engines cut a correlation into tasks, and a task into calls of a register tile.
//
//   a task               one group's block of rows by a block of columns, over one split of the sum
//     a depth block      its segments are listed, and its B is packed if need be
//       a sweep          a few panels of B, which stay in cache while...
//         a row tile     ...each tile of the block runs across them
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "backends/cpu/engines/algorithm.h"
#include "backends/cpu/microkernels/tile.h"

namespace hone::impl::cpu {

// Where the tiles find B: as the caller gave it, packed by each task for itself, or packed beforehand.
enum class BSource { direct, block, whole };
inline constexpr std::array<std::string_view, 3> kBSourceNames{"direct", "block", "whole"};
inline constexpr std::array<std::string_view, 2> kASourceNames{"direct", "copy"};

// The knobs, by their place in a Config.
enum DenseKnob { kWidth, kRows, kColumns, kSweep, kDepth, kSplit, kASource, kBSource, kThreads };

struct Blocking {
  // Sizes in a Config are wishes: blocks are evened out, and made a multiple of the threads in number.
  Blocking(const Correlation& correlation, Arithmetic arithmetic, const TileSet& set, const Config& config);

  struct Task {
    int64_t group, row_block, column_block, split;
    Range rows, tiles, panels, depth_blocks;
  };
  Task task(int64_t index) const;
  int64_t tasks() const { return groups * splits * row_blocks * column_blocks; }
  Range depth_of(int64_t block) const { return block_of(depth, depth_block, block); }
  Range columns_of(Range some_panels) const {
    return {some_panels.begin * panel, std::min(columns, some_panels.end * panel)};
  }

  int64_t groups, rows, columns, depth;  // Of the whole; depth is in words.
  int64_t width, panel;                  // Of a full tile, in its own units and in columns.
  int64_t tiles, panels;
  int64_t row_blocks, column_blocks;
  int64_t sweep;  // In panels.
  int64_t depth_block, depth_blocks, splits;
  int64_t threads;
  bool copy_a, pad_lines;  // What `a=copy` means: for a flat A whose rows are adjacent, and for few channels.
  BSource b_source;
  bool columns_outer;  // Whether threads share the columns out between them, rather than the rows.
  bool groups_inner;   // Whether a block's groups follow each other, as they share the cache lines of A and D.
};

}  // namespace hone::impl::cpu
