#include "backends/cpu/engines/winograd/blocking.h"

namespace hone::impl::cpu {

WinogradBlocking::WinogradBlocking(const Setting& setting, const Correlation& c, int64_t tile_count,
                                   const Config& config)
    : set(microkernel_set(config[kPaired] != 0 ? MicrokernelKind::paired : MicrokernelKind::outer_product,
                          setting.arithmetic, setting.machine.isa)),
      microkernel(config, kFirstOfProducts),
      groups(c.groups),
      features(c.features),
      tiles(tile_count),
      width(config[kWinogradWidth]),
      nr(width * set.lanes),
      panels(ceil_div(c.features, nr)),
      row_tiles(ceil_div(tiles, std::min(microkernel.height, set.max_mr(width)))),
      tile_blocks(std::min(row_tiles, ceil_div(tiles, config[kBlockTiles]))),
      chunks(std::min(panels, ceil_div(c.features, config[kChunkColumns]))),
      column_blocks(config[kInput] != 0 ? chunks : 1),
      shared(config[kInput] != 0),
      paired(set.paired),
      threads(config[kWinogradThreads]) {
  // With fewer blocks than threads, several tasks divide a block's columns, though each must transform its inputs.
  if (tasks() < threads) {
    column_blocks = std::min(panels, ceil_div(threads, groups * tile_blocks));
    chunks = std::min(panels, round_up(chunks, column_blocks));
  }
  while (tasks() % threads != 0 && tasks() < kManyTasks * threads && tile_blocks > 1 && tile_blocks < row_tiles)
    ++tile_blocks;
}

WinogradBlocking::Task WinogradBlocking::task(int64_t index) const {
  const int64_t block = index % tile_blocks;
  const Range own = share_of(row_tiles, tile_blocks, block);
  return {index / tile_blocks / column_blocks,
          block,
          own.size(),
          {share_of(tiles, row_tiles, own.begin).begin, share_of(tiles, row_tiles, own.end).begin},
          share_of(chunks, column_blocks, index / tile_blocks % column_blocks)};
}

Range WinogradBlocking::columns_of(int64_t chunk) const {
  const Range own = share_of(panels, chunks, chunk);
  return {own.begin * nr, std::min(features, own.end * nr)};
}

}  // namespace hone::impl::cpu
