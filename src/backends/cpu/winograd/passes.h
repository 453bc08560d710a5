// The two Winograd passes. Both multiply, for each point of the transform, one matrix by another.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "backends/cpu/simd/tile.h"
#include "backends/cpu/winograd/tiling.h"

namespace hone::impl::cpu {

// Whether each task transforms the inputs of its own tiles, or all are transformed first.
inline constexpr std::array<std::string_view, 2> kInputNames{"fused", "shared"};

// The knobs, by their place in a Config.
enum WinogradKnob { kTileZ, kTileY, kTileX, kTileWidth, kBlockTiles, kChunkColumns, kInput, kPaired, kWinogradThreads };

// How the tiles and features of a forward pass are cut into tasks.
struct WinogradCut {
  WinogradCut(const Correlation& correlation, Isa isa, int64_t tile_count, const Config& config);

  int64_t tasks() const { return groups * tile_blocks * column_blocks; }

  const TileSet& set;
  int64_t groups, tiles, width, panel, panels;
  int64_t row_tiles, tile_blocks;  // A row tile is as many Winograd tiles as a register tile has rows.
  int64_t chunks;                  // The runs of panels whose products are held, for all points, at one time.
  int64_t column_blocks;           // The tasks that share a block's chunks.
  bool shared, paired;
  int64_t threads;
};

// Outputs from transformed inputs and filters: tiles by channels, times channels by features.
std::unique_ptr<Pass> make_winograd_pass(const Setting& setting, const Correlation& correlation,
                                         const AxisTransforms& transforms, const WinogradCut& cut);

// A filter's gradient from transformed inputs and gradients: features by tiles, times tiles by channels.
std::unique_ptr<Pass> make_winograd_gradient_pass(const Setting& setting, const Correlation& forward,
                                                  const AxisTransforms& transforms, int64_t width,
                                                  int64_t tiles_at_once, int64_t threads);

}  // namespace hone::impl::cpu
