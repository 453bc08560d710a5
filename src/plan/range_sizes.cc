#include "plan/range_sizes.h"

#include <algorithm>
#include <cmath>

#include "ops/ranges.h"

namespace hone::impl {
namespace {

constexpr double kRatioOfSamples = 5;  // In work.
constexpr int kMostSamples = 6;
// The largest sample takes about a tenth of a second on one core. A GPU needs more work to be saturated.
constexpr double kMostFlops = 1e10, kMostBytes = 64e6, kOnAccelerators = 16;

// `position` goes from 0 at the lower ends to 1 at the upper ones.
RuntimeSizes between(const std::array<RuntimeSizes, 2>& ends, double position) {
  RuntimeSizes sizes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const double size = std::pow(double(ends[0][i]), 1 - position) * std::pow(double(ends[1][i]), position);
    sizes[i] = std::clamp<int64_t>(std::llround(size), ends[0][i], ends[1][i]);
  }
  return sizes;
}

}  // namespace

RangeSizes::RangeSizes(const Problem& ranged, const Device& device)
    : ends{ranged.least.value(), runtime_sizes(ranged)} {
  for (size_t i = 0; i < ends[0].size(); ++i) ends[0][i] = std::min(std::max<int64_t>(ends[0][i], 1), ends[1][i]);
  const auto is_too_large = [&](double position) {
    const Problem problem = at_sizes(ranged, between(ends, position));
    const auto bytes = double(tensor_of(problem, uid::a).bytes() + tensor_of(problem, uid::d).bytes());
    return std::max(problem.flops() / kMostFlops, bytes / kMostBytes) > (device.is_accelerator() ? kOnAccelerators : 1);
  };
  constexpr int kSteps = 32;
  int last = kSteps;
  while (last > 0 && is_too_large(double(last) / kSteps)) --last;
  const double top = double(last) / kSteps;
  const int gaps = std::clamp(int(std::ceil(distance(ends[0], between(ends, top)) / std::log(kRatioOfSamples))), 1,
                              kMostSamples - 1);
  for (int i = 0; i <= gaps; ++i) samples.push_back(between(ends, top * i / gaps));
  samples.erase(std::unique(samples.begin(), samples.end()), samples.end());
  pivot = samples[samples.size() * 2 / 3];
}

}  // namespace hone::impl
