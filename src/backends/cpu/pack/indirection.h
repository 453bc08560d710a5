// Describes a block of A to the micro-kernels, as runs of row tiles and their segments.
//
// Row tiles that lie within one line of the output, and whose windows miss the padding at its ends, form runs with a
// base and a stride. So do all those of a plain matrix. Each of the others gets a pointer for each row and segment, as
// in XNNPACK's indirection buffer. A row tile can therefore span the lines of a small image, and always has mr rows.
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

// The words in one segment of a window. With few channels, a whole line of taps is one segment.
int64_t segment_words(const Correlation& correlation, Arithmetic arithmetic);

// The buffer itself lies in a worker's scratch memory, and is built anew for each block.
class IndirectionBuffer {
 public:
  // With `pack`, a matrix in column order is first packed, so that each row tile's part of it is contiguous.
  IndirectionBuffer(const Correlation& correlation, Arithmetic arithmetic, Isa isa, BlockLimits limits, bool pack);

  int64_t scratch_bytes() const { return scratch_.size(); }
  int64_t row_stride() const { return row_stride_; }
  int64_t word_stride() const { return (pack_ ? packed_mr_ : c_.a_channel) * word_; }
  // Whether what is built for group 0 serves any other group, given that group's offset as `a_offset`.
  bool serves_all_groups() const { return serves_all_groups_; }
  int64_t group_offset(int64_t group) const { return group * c_.a_group * element_; }
  // The row stride if a block reads A as one stream, without gaps between its rows; else 0.
  int64_t streamed_bytes() const { return streamed_bytes_; }

  // Divides `pixels` evenly into `tiles` row tiles, and describes the words `depth` of them.
  std::span<const RowTiles> build(const std::byte* a, int64_t group, Range pixels, int64_t tiles, Range depth,
                                  std::byte* scratch) const;

 private:
  using Position = std::array<int64_t, kAxes>;
  using Pixel = std::array<int64_t, Correlation::kRank>;
  // The part of a window that makes one segment: a tap, or a line of taps. It is located from the window's corner.
  struct Piece {
    int64_t offset;
    Position shift;
  };
  // The first input of a window. It may lie in the padding.
  struct Corner {
    const std::byte* address;
    Position position;
  };
  // The words of the sum that are being described, and the pieces that hold them.
  struct Depth {
    Range words, pieces;
    int64_t first_joined;  // The first piece, rounded down to a multiple of `joined_`.
  };
  // The free space in each region of the scratch memory.
  struct Free {
    Segment* segment;
    const std::byte** pointer;
    std::byte* patch;
  };

  std::span<const RowTiles> build_matrix(const std::byte* a, Range pixels, int64_t tiles, Range depth,
                                         std::byte* scratch) const;
  std::span<const RowTiles> build_windows(const std::byte* a, Range pixels, int64_t tiles, Range words,
                                          std::byte* scratch) const;
  Corner corner_of(const std::byte* a, const Pixel& pixel) const;
  int64_t d_offset_of(const Pixel& pixel) const;
  void advance(Pixel& pixel, int64_t count) const;
  bool find_corners(const std::byte* a, Pixel& pixel, std::span<Corner> corners, int64_t* d_offsets) const;
  Segment joined_segment(int64_t piece, Range depth, const std::byte* corner) const;
  void add_strided(const Corner& corner, const Depth& depth, Free& free) const;
  void add_interior(std::span<const Corner> corners, const Depth& depth, Free& free) const;
  void add_edge(std::span<const Corner> corners, const Depth& depth, Free& free) const;

  const Correlation c_;
  const Movers& movers_;
  const int64_t word_, element_, piece_words_, row_stride_, packed_mr_;
  const bool flat_, pack_, whole_lines_, serves_all_groups_;
  int64_t joined_;  // The pieces that make one segment where no padding comes between them.
  std::vector<Piece> pieces_;
  std::array<Range, kAxes> interior_;
  std::vector<std::byte> zeros_;
  Regions scratch_;
  int64_t segments_at_ = 0, pointers_at_ = 0, d_offsets_at_ = 0, corners_at_ = 0, copies_at_, streamed_bytes_;
};

}  // namespace hone::impl::cpu
