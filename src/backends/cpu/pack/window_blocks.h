// The windows of a correlation with one group, as the A of a product that sums over their pixels.
//
// The outputs are cut into blocks of consecutive pixels, each of which is a box: a piece of a line, some lines, some
// planes or some images. The address of an input is then the sum of three offsets, one each for its block, for its
// pixel in any block, and for its term in any window. If any window reaches into the padding, the inputs under a block
// are first copied with their padding written out. Unlike im2col, that copies an input once and not for every tap.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/cpu/microkernels/correlation.h"
#include "backends/cpu/microkernels/movers.h"

namespace hone::impl::cpu {

class WindowBlocks {
 public:
  using Place = std::array<int64_t, Correlation::kRank>;

  struct Block {
    Range pixels;
    Place corner;  // The position of its first input, which may lie in the padding.
  };

  // The correlation must outlive this.
  WindowBlocks(const Correlation& correlation, int64_t element_bytes, int64_t most_pixels);

  int64_t count() const;
  // Those of the largest block.
  int64_t pixels() const;
  Block block(int64_t index) const;

  // The size of a block's copy, or 0 if A is read in place.
  int64_t copy_bytes() const { return copies_ ? inputs_[kImage] * pitches_[kImage] : 0; }
  // If `to` still holds the copy of an `earlier` block, its zeros may serve again.
  void copy(const Movers& movers, const std::byte* a, const Block& block, const Block* earlier, std::byte* to) const;

  // Offsets are in bytes. That of a block is in A itself, and the others are in the copy if there is one.
  int64_t offset_of(const Block& block) const;
  std::vector<int32_t> pixel_offsets() const;
  // In the order in which the filter is stored.
  std::vector<int64_t> term_offsets() const;

 private:
  Range inside(const Block& block, int axis) const {
    return c_.axes[axis].inside(block.corner[axis], 1, inputs_[axis]);
  }

  const Correlation& c_;
  const int64_t element_;
  Place outputs_, counts_, inputs_, pitches_;  // Along each axis: a block's outputs, the blocks, and a block's inputs.
  bool copies_ = false;
};

}  // namespace hone::impl::cpu
