// Packs A for a convolution with so few channels that a segment for each tap would cost more than its products.
//
// The input lines under each line of output are copied, with their padding written out. Every window then has the same
// shape, so a row tile needs only one segment, and all share one table of the offsets of a window's words. Where there
// is no padding, nothing is copied.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/cpu/machine/cache_lines.h"
#include "backends/cpu/microkernels/correlation.h"
#include "backends/cpu/microkernels/movers.h"
#include "backends/cpu/pack/row_tiles.h"

namespace hone::impl::cpu {

class PaddedLines {
 public:
  static bool suit(const Correlation& correlation, Arithmetic arithmetic);
  static double cycles_per_pixel(const Correlation& correlation, Arithmetic arithmetic);

  PaddedLines(const Correlation& correlation, Arithmetic arithmetic, Isa isa, BlockLimits limits);

  int64_t scratch_bytes() const { return scratch_.size(); }
  // For each word of the sum, its offset in bytes from the window's corner.
  const int32_t* word_offsets() const { return word_offsets_.data(); }
  // From the corner of one window to that of the next in its line.
  int64_t row_stride() const { return c_.axes[kX].stride * (copies_ ? pixel_bytes_ : c_.axes[kX].a_pitch * element_); }
  // As IndirectionBuffer::build().
  std::span<const RowTiles> build(const std::byte* a, int64_t group, Range pixels, int64_t tiles, Range depth,
                                  std::byte* scratch) const;

 private:
  using Pixel = std::array<int64_t, Correlation::kRank>;

  void copy_lines(const std::byte* a, const Pixel& first, int64_t outputs, std::byte* to) const;

  const Correlation c_;
  const Movers& movers_;
  const int64_t element_, pixel_bytes_, lines_;
  const bool copies_;
  int64_t line_pitch_, segments_at_, pointers_at_, d_offsets_at_, copies_at_;
  std::vector<int32_t> word_offsets_;
  Regions scratch_;
};

}  // namespace hone::impl::cpu
