#include "plan/range_sizes.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/integers.h"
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

bool is_too_large(const Problem& problem, const Device& device) {
  const auto bytes = double(tensor_of(problem, uid::a).bytes() + tensor_of(problem, uid::d).bytes());
  return std::max(problem.flops() / kMostFlops, bytes / kMostBytes) > (device.is_accelerator() ? kOnAccelerators : 1);
}

// What programs mostly run, with a batch of 1, in rising order.
struct CommonSizes {
  std::vector<RuntimeSizes> all;
  size_t commonest;
};

// Networks double their channels as they halve their images, so the channels tell how large a layer's image tends to
// be.
CommonSizes common_images(const ConvShape& conv) {
  // By rank.
  constexpr std::array<double, kAxes> kSideTimesChannels{250'000, 5000, 1000}, kMostDoublings{11, 5, 3};
  constexpr int64_t kLeastSide = 7;
  const double side =
      kSideTimesChannels.at(conv.rank - 1) / std::sqrt(double(conv.c) * double(conv.k)) * double(conv.stride.back());
  const double doublings = std::clamp(std::round(std::log2(side / kLeastSide)), 0.0, kMostDoublings.at(conv.rank - 1));
  const auto usual = int64_t(kLeastSide * std::exp2(doublings));
  CommonSizes common{{}, 1};
  for (const int64_t each : {ceil_div(usual, 2), usual, 2 * usual}) common.all.push_back({1, each, each, each});
  return common;
}

CommonSizes common_sizes(const Problem& problem) {
  if (problem.is_conv()) return common_images(problem.conv);
  CommonSizes common{{{1, 1, 1, 1}, {1, 1, 8, 8}, {1, 1, 32, 32}, {1, 1, 128, 128}, {1, 1, 512, 512}}, 3};
  // A single query comes from a decoder, which has the keys of all earlier tokens.
  if (problem.is_attention()) common.all.front().back() = common.all[common.commonest].back();
  return common;
}

// Nothing says how far an open range will be used, so its samples are common sizes, and one larger batch.
void sample_open_range(const Problem& ranged, const Device& device, RangeSizes& range) {
  constexpr int64_t kLargerBatch = 8;
  const RuntimeSizes most = upper_ends(ranged);
  // Returns whether it is among the samples.
  const auto add = [&](RuntimeSizes& sizes) {
    for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = std::clamp(sizes[i], range.ends[0][i], most[i]);
    try {
      if (is_too_large(at_sizes(ranged, sizes), device)) return false;
    } catch (const Error&) {
      return false;  // Strides that were given leave no room for it.
    }
    if (std::ranges::count(range.samples, sizes) == 0) range.samples.push_back(sizes);
    return true;
  };
  range.pivot = range.ends[0];
  CommonSizes common = common_sizes(ranged);
  for (size_t i = 0; i < common.all.size(); ++i) {
    if (add(common.all[i]) && (i <= common.commonest || range.samples.size() == 1)) range.pivot = common.all[i];
  }
  if (range.samples.empty()) range.samples.push_back(range.pivot);
  RuntimeSizes batched = range.pivot;
  batched[0] *= kLargerBatch;
  add(batched);
}

}  // namespace

RangeSizes::RangeSizes(const Problem& ranged, const Device& device)
    : ends{ranged.least.value(), runtime_sizes(ranged)} {
  for (size_t i = 0; i < ends[0].size(); ++i) ends[0][i] = std::min(std::max<int64_t>(ends[0][i], 1), ends[1][i]);
  if (has_open_end(ranged)) {
    sample_open_range(ranged, device, *this);
    return;
  }
  constexpr int kSteps = 32;
  int last = kSteps;
  while (last > 0 && is_too_large(at_sizes(ranged, between(ends, double(last) / kSteps)), device)) --last;
  const double top = double(last) / kSteps;
  const int gaps = std::clamp(int(std::ceil(distance(ends[0], between(ends, top)) / std::log(kRatioOfSamples))), 1,
                              kMostSamples - 1);
  for (int i = 0; i <= gaps; ++i) samples.push_back(between(ends, top * i / gaps));
  samples.erase(std::unique(samples.begin(), samples.end()), samples.end());
  pivot = samples[samples.size() * 2 / 3];
}

}  // namespace hone::impl
