#include "backends/cpu/pack/packed_taps.h"

#include <cstring>

#include "backends/cpu/machine/cache_lines.h"

namespace hone::impl::cpu {

PackedTaps::PackedTaps(const Correlation& correlation, Isa isa, int64_t lanes, int64_t nr, int64_t kc)
    : packer_(correlation, Arithmetic::f32, isa, lanes, nr),
      groups_(correlation.groups),
      taps_(correlation.taps()),
      channels_(correlation.channels),
      features_(correlation.features),
      padded_features_(round_up(features_, lanes)),
      lanes_(lanes),
      nr_(nr),
      kc_(kc) {}

int64_t PackedTaps::offset(int64_t group, int64_t column, int64_t channel) const {
  return ((group * padded_features_ + column) * channels_ + channel * row(column)) * taps_ * kFloat;
}

void PackedTaps::pack(const std::byte* b, std::byte* packed, const Team& team) const {
  const int64_t panels = ceil_div(features_, nr_);
  team.for_each(groups_ * panels, [&](int64_t index, int64_t /*worker*/) {
    const int64_t group = index / panels;
    const Range columns = block_of(features_, nr_, index % panels);
    std::byte* to = packed + offset(group, columns.begin, 0);
    for (int64_t channel = 0; channel < channels_; channel += kc_) {
      for (int64_t tap = 0; tap < taps_; ++tap, to += depth(channel) * row(columns.begin) * kFloat) {
        const int64_t term = tap * channels_ + channel;
        packer_.pack(b, group, {term, term + depth(channel)}, columns, to);
      }
    }
  });
}

std::span<const std::byte> PackedTaps::block(const std::byte* packed, int64_t group, int64_t column,
                                             int64_t channel) const {
  return {packed + offset(group, column, channel), size_t(taps_ * depth(channel) * row(column) * kFloat)};
}

void PackedTaps::copy(const std::byte* packed, int64_t group, int64_t tap, Range channels, Range columns,
                      float* to) const {
  const int64_t pitch = round_up(columns.size(), lanes_);
  for (int64_t panel = columns.begin / nr_ * nr_; panel < columns.end; panel += nr_) {
    const Range part = intersect({panel, panel + nr_}, columns);
    for (int64_t channel = channels.begin; channel < channels.end; ++channel) {
      const int64_t first = channel / kc_ * kc_;
      const int64_t within = (tap * depth(first) + channel - first) * row(panel) + part.begin - panel;
      std::memcpy(to + (channel - channels.begin) * pitch + part.begin - columns.begin,
                  packed + offset(group, panel, first) + within * kFloat, round_up(part.size(), lanes_) * kFloat);
    }
  }
}

}  // namespace hone::impl::cpu
