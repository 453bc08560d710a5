// Packs A for the paired micro-kernels. Each row tile is gathered and balanced just before its first use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/machine/cache_lines.h"
#include "backends/cpu/microkernels/correlation.h"
#include "backends/cpu/microkernels/movers.h"
#include "backends/cpu/microkernels/paired.h"
#include "backends/cpu/pack/row_tiles.h"

namespace hone::impl::cpu {

class BalancedA {
 public:
  // Unless the rows are `reused` for further panels of B, all row tiles are packed into the same few cache lines.
  BalancedA(const Correlation& c, Isa isa, BlockLimits limits, bool reused)
      : pairing_(pairing(isa)),
        movers_(movers(isa)),
        word_stride_(c.a_channel * kFloat),
        pitch_(spread_pitch(limits.kc + kBalanceWords)),
        keeps_block_(transposes() || reused),
        rows_(keeps_block_ ? limits.mc() : limits.mr) {}

  int64_t scratch_bytes() const { return rows_ * row_stride(); }
  int64_t row_stride() const { return pitch_ * kFloat; }

  // A matrix in column order is transposed for the whole block at once, so that whole cache lines of it are read.
  void start_block(std::span<const RowTiles> runs, int64_t rows, std::byte* scratch) const {
    if (!transposes()) return;
    const Segment& first = *runs.front().segments;
    movers_.transpose({first.a, word_stride_, scratch, row_stride(), first.length, rows}, kFloat);
  }

  // The packed form of the `mr` rows of `source`, which start at row `first_row` of the block. `factors` is null if
  // they have been packed already.
  Segment pack(const SourceRows& source, int64_t first_row, int64_t mr, int64_t depth, const float* factors,
               std::byte* scratch) const {
    std::byte* start = scratch + (keeps_block_ ? first_row : 0) * row_stride();
    const Segment packed{start, nullptr, 0, depth};
    if (factors != nullptr) {
      pairing_.balance_rows(transposes() ? SourceRows{{&packed, 1}, row_stride(), 0} : source, mr, depth, factors,
                            reinterpret_cast<float*>(start), pitch_);
    }
    return packed;
  }

 private:
  bool transposes() const { return word_stride_ != kFloat; }

  const Pairing& pairing_;
  const Movers& movers_;
  const int64_t word_stride_, pitch_;
  const bool keeps_block_;
  const int64_t rows_;
};

}  // namespace hone::impl::cpu
