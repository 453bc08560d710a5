#include "backends/cpu/engines/schedule.h"

#include <algorithm>
#include <numeric>

namespace hone::impl::cpu {

void MicrokernelKnobs::append_to(std::vector<Knob>& knobs, bool usable) {
  for (Knob knob : {refinement("height", {kMaxMr, 12, 7, 5}), refinement("unroll", {4, 8, 2}),
                    refinement("distance", {0, 12}), refinement("prefetch", {1, 0})}) {
    if (!usable) knob.values.resize(1);
    knobs.push_back(std::move(knob));
  }
}

MicrokernelKnobs::MicrokernelKnobs(const Config& config, size_t first)
    : height(config[first]), unroll(config[first + 1]), distance(config[first + 2]), prefetch(config[first + 3]) {}

int64_t MicrokernelKnobs::max_mr(const MicrokernelSet& set, int64_t width, int64_t row_stride) const {
  return std::min({height, set.max_mr(width), kWaysOfL1 * kPage / std::gcd(row_stride, kPage)});
}

Schedule MicrokernelKnobs::schedule(int64_t next_a_step, int64_t next_b_step) const {
  // Rounding lets neighbouring sizes share their code. Larger steps would ask for more than memory can deliver.
  const auto covered = [&](int64_t step) {
    return prefetch * std::min(round_up(step, kCacheLine / unroll), kCacheLine);
  };
  return {unroll, distance, covered(next_a_step), covered(next_b_step), prefetch != 0};
}

}  // namespace hone::impl::cpu
