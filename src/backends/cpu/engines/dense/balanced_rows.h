// A as paired tiles read it: each row tile is gathered and balanced just before its first sweep.
#pragma once

#include <span>

#include "backends/cpu/engines/dense/blocking.h"
#include "backends/cpu/microkernels/paired.h"
#include "backends/cpu/pack/rows.h"

namespace hone::impl::cpu {

class BalancedRows {
 public:
  BalancedRows(const Setting& setting, const Correlation& c, const Blocking& cut, int64_t block_rows)
      : pairing_(pairing(setting.machine.isa)),
        movers_(movers(setting.machine.isa)),
        word_pitch_(c.a_channel * kFloat),
        pitch_(spread_pitch(cut.depth_block + kBalanceWords)),
        // With a single sweep, every tile can use the same few lines of the cache.
        kept_(transposes() || cut.sweep < ceil_div(cut.panels, cut.column_blocks)),
        rows_(kept_ ? block_rows : kMostTileRows) {}

  int64_t scratch_bytes() const { return rows_ * pitch_ * kFloat; }

  // A flat A whose rows are adjacent is transposed for all tiles at once, so that whole lines of it are read.
  void open(std::span<const RowTile> tiles, std::byte* scratch) const {
    if (!transposes()) return;
    int64_t rows = 0;
    for (const RowTile& tile : tiles) rows += tile.rows;
    const Segment& first = *tiles.front().segments;
    movers_.transpose({first.rows[0], word_pitch_, scratch, pitch_ * kFloat, first.length, rows}, kFloat);
  }

  // `factors` is null if the tile has been balanced already.
  Segment rows(const RowTile& tile, int64_t first_row, int64_t depth, const float* factors, std::byte* scratch) const {
    std::byte* start = scratch + (kept_ ? first_row : 0) * pitch_ * kFloat;
    const Segment own = evenly_spaced(start, pitch_ * kFloat, depth);
    if (factors == nullptr) return own;
    pairing_.balance_rows(transposes() ? std::span(&own, 1) : std::span(tile.segments, tile.segment_count), tile.rows,
                          depth, factors, reinterpret_cast<float*>(start), pitch_);
    return own;
  }

 private:
  bool transposes() const { return word_pitch_ != kFloat; }

  const Pairing& pairing_;
  const Movers& movers_;
  const int64_t word_pitch_, pitch_;
  const bool kept_;
  const int64_t rows_;
};

}  // namespace hone::impl::cpu
