// An f32 filter, packed in blocks that each hold all the taps of some channels and one panel of columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/machine/team.h"
#include "backends/cpu/pack/panels.h"

namespace hone::impl::cpu {

// The layout is [group][panel][block of kc channels][tap][channel][column]. The last panel is only as wide as its
// vectors, and the last block only as deep as its channels.
class PackedTaps {
 public:
  PackedTaps(const Correlation& correlation, Isa isa, int64_t lanes, int64_t nr, int64_t kc);

  int64_t bytes() const { return offset(groups_, 0, 0); }
  void pack(const std::byte* b, std::byte* packed, const Team& team) const;

  // The floats from one channel to the next in the panel that starts at `column`.
  int64_t row(int64_t column) const { return std::min(nr_, padded_features_ - column); }
  // The block that starts at this column and this channel.
  std::span<const std::byte> block(const std::byte* packed, int64_t group, int64_t column, int64_t channel) const;
  // Writes a row of whole vectors for each of the channels of one tap. The columns start at a vector.
  void copy(const std::byte* packed, int64_t group, int64_t tap, Range channels, Range columns, float* to) const;

 private:
  int64_t offset(int64_t group, int64_t column, int64_t channel) const;
  int64_t depth(int64_t channel) const { return std::min(kc_, channels_ - channel); }

  const PanelPacker packer_;
  const int64_t groups_, taps_, channels_, features_, padded_features_, lanes_, nr_, kc_;
};

}  // namespace hone::impl::cpu
