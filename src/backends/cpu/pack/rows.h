// A as the tiles read it: for each tile of pixels, the segments of its windows.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/cpu/engines/algorithm.h"
#include "backends/cpu/microkernels/movers.h"
#include "backends/cpu/microkernels/tile.h"

namespace hone::impl::cpu {

struct RowTile {
  const Segment* segments;
  int64_t segment_count;
  int64_t rows;
  int64_t repeats;  // The tiles that it stands for, each `rows` pixels along x from the last.
  std::array<int64_t, kMostTileRows> offsets;  // Of the pixels in D.

  // Makes it one tile of one segment, whose rows the caller has filled in.
  void take(Segment& only, int64_t length) {
    only.first = 0;
    only.length = length;
    segments = &only;
    segment_count = 1;
  }
};

// The words in one segment of a window. With few channels, a whole line of taps is one segment.
int64_t segment_words(const Correlation& correlation, Arithmetic arithmetic);

class RowLister {
 public:
  // With `copy`, a flat A whose rows are adjacent is first copied so that each tile's part is contiguous.
  // With `repeat`, tiles of a flat A that have the same size are listed as one.
  RowLister(const Setting& setting, const Correlation& correlation, int64_t most_tiles, int64_t most_depth, bool copy,
            bool repeat);

  int64_t scratch_bytes() const { return scratch_.size(); }
  int64_t a_step() const { return copy_ ? kMostTileRows * word_ : c_.a_channel * word_; }
  // Whether the list for group 0 serves any other, with its offset added to every pointer.
  bool shares_lists() const { return shares_lists_; }

  int64_t group_offset(int64_t group) const { return group * c_.a_group * element_; }
  // What each further row adds to the A that a tile reads, if that is the next piece of memory; else 0.
  int64_t streamed_bytes() const { return streamed_bytes_; }
  // Deals `pixels` evenly into `tiles` tiles, and lists the words `depth` of each. The result lies in `scratch`.
  std::span<const RowTile> list(const std::byte* a, int64_t group, Range pixels, int64_t tiles, Range depth,
                                std::byte* scratch) const;

 private:
  using Place = std::array<int64_t, kAxes>;
  // One segment of a window: where it lies, from the window's corner.
  struct Run {
    int64_t offset;
    Place place;
  };
  // The corners of a tile's windows.
  struct Corners {
    std::array<const std::byte*, kMostTileRows> pointers;
    std::array<Place, kMostTileRows> places;
    int64_t count;
  };

  void list_flat(const std::byte* a, Range pixels, Range depth, RowTile* tiles, int64_t count,
                 std::byte* scratch) const;
  void list_windows(const std::byte* a, Range pixels, Range depth, RowTile* tiles, int64_t count,
                    std::byte* scratch) const;
  Segment* list_edge(const Corners& corners, Range runs, Range depth, Segment* segment, std::byte*& patch) const;

  const Correlation c_;
  const Movers& movers_;
  const int64_t word_, element_, run_words_;
  const bool flat_, copy_, whole_lines_, shares_lists_, repeats_;
  std::vector<Run> runs_;
  std::array<Range, kAxes> interior_;
  std::vector<std::byte> zeros_;
  Regions scratch_;
  int64_t segments_at_, copies_at_, streamed_bytes_;
};

}  // namespace hone::impl::cpu
