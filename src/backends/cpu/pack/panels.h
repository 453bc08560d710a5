// Packs B for the micro-kernels: into panels of nr columns for outer products, or column by column for dot products.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/microkernels/arithmetic.h"
#include "backends/cpu/microkernels/correlation.h"
#include "backends/cpu/microkernels/movers.h"

namespace hone::impl::cpu {

// The sum runs over taps, then channels, and is counted in words.
class PanelPacker {
 public:
  // Each panel is followed by room for `spare_words` more words of the sum.
  PanelPacker(const Correlation& correlation, Arithmetic arithmetic, Isa isa, int64_t lanes, int64_t nr,
              int64_t spare_words = 0);

  // Writes the panels of `columns`, one after the other. The last is only as wide as its vectors, and ends in zeros.
  void pack(const std::byte* b, int64_t group, Range depth, Range columns, std::byte* to) const;
  // Writes one column, contiguous along the sum.
  void pack_column(const std::byte* b, int64_t group, int64_t column, std::byte* to) const;

 private:
  struct Panel {
    Range columns;
    std::byte* start;
    int64_t pitch;
  };

  template <class Visit>
  void for_each_panel(Range columns, int64_t depth, std::byte* to, const Visit& visit) const;
  void pack_words(const std::byte* from, int64_t words, const Panel& panel, int64_t row) const;
  void pack_filter(const std::byte* b, Range depth, Range columns, std::byte* to) const;
  void pack_windows(const std::byte* x, Range pixels, Range columns, std::byte* to) const;

  const Correlation c_;
  const Movers& movers_;
  const int64_t word_, per_word_, element_, lanes_, nr_, spare_words_;
};

}  // namespace hone::impl::cpu
