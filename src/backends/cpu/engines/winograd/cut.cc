#include "backends/cpu/engines/winograd/cut.h"

namespace hone::impl::cpu {

WinogradCut::WinogradCut(const Correlation& c, Isa isa, int64_t tile_count, const Config& config)
    : set(tile_set(config[kPaired] != 0 ? TileKind::paired : TileKind::across, Arithmetic::f32, isa)),
      groups(c.groups),
      tiles(tile_count),
      width(config[kTileWidth]),
      panel(width * set.lanes),
      panels(ceil_div(c.features, panel)),
      row_tiles(ceil_div(tiles, set.most_rows[width])),
      tile_blocks(std::min(row_tiles, ceil_div(tiles, config[kBlockTiles]))),
      chunks(std::min(panels, ceil_div(c.features, config[kChunkColumns]))),
      column_blocks(config[kInput] != 0 ? chunks : 1),
      shared(config[kInput] != 0),
      paired(set.paired),
      threads(config[kWinogradThreads]) {
  // Too few blocks to go round: tasks share a block's columns, though each then transforms its inputs anew.
  if (tasks() < threads) {
    column_blocks = std::min(panels, ceil_div(threads, groups * tile_blocks));
    chunks = std::min(panels, round_up(chunks, column_blocks));
  }
  while (tasks() % threads != 0 && tasks() < kManyTasks * threads && tile_blocks > 1 && tile_blocks < row_tiles)
    ++tile_blocks;
}

}  // namespace hone::impl::cpu
