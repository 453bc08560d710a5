// Winograd's knobs, and the tasks that follow from them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "backends/cpu/engines/algorithm.h"
#include "backends/cpu/engines/schedule.h"

namespace hone::impl::cpu {

// Whether each task transforms the inputs of its own tiles, or all are transformed first.
inline constexpr std::array<std::string_view, 2> kInputNames{"fused", "shared"};

// The knobs, by their place in a Config. Tags name them as follows.
//   z, y, x   The outputs of a tile along each axis.
//   width     The vectors of columns in a register tile of the products.
//   tiles     The tiles of a block, or for a filter gradient those of a round.
//   columns   The features of a chunk.
//   input     One of kInputNames.
//   paired    Whether the products use microkernels/paired.h, which needs math=fast.
//   threads   The most threads that take tasks.
enum WinogradKnob {
  kTileZ,
  kTileY,
  kTileX,
  kWinogradWidth,
  kBlockTiles,
  kChunkColumns,
  kInput,
  kPaired,
  kWinogradThreads,
  kFirstOfProducts  // The knobs of their micro-kernel.
};

// How the tiles and features of a forward pass are divided into tasks.
struct WinogradBlocking {
  WinogradBlocking(const Setting& setting, const Correlation& correlation, int64_t tile_count, const Config& config);

  struct Task {
    int64_t group, block, row_tiles;
    Range tiles, chunks;
  };

  int64_t tasks() const { return groups * tile_blocks * column_blocks; }
  Task task(int64_t index) const;
  // Of any task.
  int64_t most_tiles() const { return std::min(tiles, ceil_div(row_tiles, tile_blocks) * ceil_div(tiles, row_tiles)); }
  Range columns_of(int64_t chunk) const;

  const MicrokernelSet& set;
  MicrokernelKnobs microkernel;
  int64_t groups, features, tiles, width, nr, panels;
  int64_t row_tiles, tile_blocks;  // Each Winograd tile is one row of A, so a row tile holds up to mr of them.
  int64_t chunks;                  // The runs of panels whose products are held, for all points, at one time.
  int64_t column_blocks;           // The tasks that share a block's chunks.
  bool shared, paired;
  int64_t threads;
};

}  // namespace hone::impl::cpu
