// A as the tiles read it when there are few channels, and a segment for each tap would cost more than its products.
//
// The input lines under each line of output are copied, with their padding written out. Every window then has the same
// shape, so a tile needs one pointer for each row, and all tiles share one list of places. Where there is no padding,
// nothing need be copied.
#pragma once

#include "backends/cpu/pack/rows.h"

namespace hone::impl::cpu {

class PaddedLines {
 public:
  static bool suit(const Correlation& correlation, Arithmetic arithmetic);
  static double cycles_per_pixel(const Correlation& correlation, Arithmetic arithmetic);

  PaddedLines(const Setting& setting, const Correlation& correlation, int64_t most_rows, int64_t most_tiles);

  int64_t scratch_bytes() const { return scratch_.size(); }
  // For each word of the sum, its bytes from the window's corner.
  const int32_t* places() const { return places_.data(); }
  // From the corner of one window to that of the next in its line.
  int64_t step() const { return c_.axes[kX].stride * (copies_ ? pixel_bytes_ : c_.axes[kX].a_pitch * element_); }
  // As RowLister::list().
  std::span<const RowTile> list(const std::byte* a, int64_t group, Range pixels, int64_t tiles, Range depth,
                                std::byte* scratch) const;

 private:
  using Place = std::array<int64_t, Correlation::kRank>;

  void copy_lines(const std::byte* a, const Place& first, int64_t outputs, std::byte* to) const;

  const Correlation c_;
  const Movers& movers_;
  const int64_t element_, pixel_bytes_, lines_;
  const bool copies_;
  int64_t line_pitch_, segments_at_, copies_at_;
  std::vector<int32_t> places_;
  Regions scratch_;
};

}  // namespace hone::impl::cpu
