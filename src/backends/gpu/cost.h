// The terms of the GPU engines' cost models. They only have to order candidates, on devices of which little is known.
#pragma once

#include <algorithm>
#include <cmath>

#include "backends/gpu/algorithm.h"
#include "backends/gpu/operands.h"

namespace hone::impl::gpu {

inline double cycle_seconds(const Traits& traits) { return traits.is_cpu ? 1 / 3e9 : 1 / 1.5e9; }
inline double launch_seconds(const Traits& traits) { return traits.is_cpu ? 15e-6 : 3e-6; }

// A stage that does little but move these bytes.
inline Cost moving(const Traits& traits, double bytes, double workspace = 0) {
  return {launch_seconds(traits) + bytes / double(traits.units) / (traits.is_cpu ? 6 : 14) * cycle_seconds(traits),
          workspace};
}

// A stage whose work-items each issue for `busy` cycles, and wait for memory `waits` times. A GPU hides the waiting
// only if it has enough of them.
inline Cost computing(const Traits& traits, double items, double busy, double waits) {
  constexpr double kLanes = 100, kLatency = 300;
  const auto units = double(traits.units);
  const double cycles = traits.is_cpu ? std::ceil(items / units) * busy
                                      : std::hypot(items * busy / (units * kLanes), 2 * busy + kLatency * waits);
  return {launch_seconds(traits) + cycles * cycle_seconds(traits)};
}

// A stage that keeps each unit busy for these cycles, while it reads or writes each of the problem's tensors once.
inline Cost over_all_tensors(const Setting& s, double cycles) {
  const int64_t c_bytes = s.problem.beta != 0.0 ? tensor_of(s.problem, uid::c).bytes() : 0;
  const double launching = launch_seconds(s.traits);
  const double traffic = moving(s.traits, double(s.tensor_bytes + c_bytes)).seconds - launching;
  return {launching + std::hypot(cycles * cycle_seconds(s.traits), traffic)};
}

// The stage that copies B into whole columns, if it is `packed`. A constant needs none.
inline Cost packing_columns(const Setting& s, bool packed) {
  if (!packed || s.access.b_packed == Access::once) return {};
  const double bytes = double(s.sizes.batches * s.sizes.terms()) * double(bytes_of(s.problem.type_b, s.sizes.columns));
  return moving(s.traits, 6 * bytes, bytes);
}

// The stage that adds up a sum which was cut into `splits` runs. Nothing if the runs would be too short.
inline std::optional<Cost> joining(const Setting& s, const Sizes& sizes, int64_t splits) {
  if (splits == 1) return Cost{};
  if (splits * 2 > (sizes.taps > 1 ? std::min(2 * sizes.taps, sizes.terms() / 16) : sizes.channels / 64))
    return std::nullopt;
  const double bytes =
      double(splits * sizes.batches * sizes.rows) * double(sizes.columns) * double(bytes_of(sum_type(s.problem), 1));
  return moving(s.traits, 2 * bytes, bytes);
}

// The numbers of runs worth trying: few, and only while there are too few outputs to fill the device.
inline std::vector<int64_t> split_counts(const Traits& traits, const Sizes& sizes) {
  const double outputs = double(sizes.batches * sizes.rows) * double(sizes.columns);
  const double enough = double(traits.units) * (traits.is_cpu ? 2e3 : 3e4);
  std::vector<int64_t> counts{1};
  for (int64_t count = 2; count <= 1024 && outputs * double(count) <= 2 * enough && count * 16 <= sizes.terms();
       count *= count < 4 ? 2 : 4) {
    counts.push_back(count);
  }
  return counts;
}

// `sizes` without those that are twice `limit` or more, the first aside.
inline std::vector<int64_t> within(int64_t limit, std::vector<int64_t> sizes) {
  while (sizes.size() > 1 && sizes.back() >= 2 * limit) sizes.pop_back();
  return sizes;
}

}  // namespace hone::impl::gpu
