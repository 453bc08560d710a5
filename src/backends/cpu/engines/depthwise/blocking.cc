#include "backends/cpu/engines/depthwise/blocking.h"

#include <bit>

#include "backends/cpu/engines/cost.h"
#include "backends/cpu/microkernels/strips.h"

namespace hone::impl::cpu {

Pieces::Pieces(const Axis& axis, int64_t longest, bool evenly)
    : outputs(axis.out), spacing(axis.taps > 1 ? std::min(axis.dilation, axis.out) : 1) {
  const int64_t interleaved = ceil_div(outputs, spacing), across = ceil_div(interleaved, longest);
  length = evenly ? ceil_div(interleaved, across) : longest;
  count = (across - 1) * spacing + std::min(spacing, outputs - (across - 1) * spacing * length);
}

int64_t depthwise_lanes(const Setting& setting) { return outer_products_of(setting).lanes; }

int64_t groups_per_vector(const Setting& setting, const Correlation& c) {
  const int64_t widest = std::max(c.channels, c.features);
  return setting.arithmetic == Arithmetic::f64 && widest > 1 ? 0 : depthwise_lanes(setting) / widest;
}

bool generates_strips(const Setting& setting, const Correlation& c) {
  return setting.machine.generates_code() && setting.arithmetic == Arithmetic::f32 &&
         std::max(c.axes[kX].taps, c.axes[kX].stride) <= kMostGeneratedTaps;
}

double phases_together(const Problem& problem) {
  double phases = 1;
  for (int i = 0; i < kAxes && problem.conv.dir == Direction::dgrad; ++i)
    phases *= double(std::min(problem.conv.stride[i], problem.conv.in[i]));
  return phases;
}

StripBlocking::StripBlocking(const Setting& setting, const Correlation& given, const Config& config, bool generated)
    : lanes(depthwise_lanes(setting)), copies(generated && config[kCopyWindows] != 0) {
  const Correlation& c = given.windows();
  const Axis& x = c.axes[kX];
  vector_groups = groups_per_vector(setting, c);
  vectors = ceil_div(c.groups, vector_groups);
  const int64_t widest = vector_groups * c.features == lanes ? std::min(vectors, kWidestTile) : 1;
  // A stride that is longer than the filter skips inputs, which prefetching would fetch.
  if (config[kPrefetch] != 0 && x.stride <= x.taps)
    prefetch = c.axes[kY].out > 1 ? Ahead(config[kAhead]) : Ahead::strip;
  if (generated && given.is_filter_gradient()) {
    const int64_t in_a_line = kCacheLine / (lanes * kFloat);
    looks_ahead = config[kLookahead] != 0 && !prefetch && !copies && widest >= in_a_line && c.channels == c.features;
    width = std::clamp(config[kTileVectors], looks_ahead ? in_a_line : 1, widest);
    strips = {x, std::min(config[kStripPixels], kLongestGradientStrip / width / ceil_div(x.taps, 16)), true};
  } else if (generated) {
    // Three weights at a time keep the loads well below the multiply-adds. More are worth their registers where an
    // input also has to be converted or shuffled each time that it is loaded.
    const bool shuffled = c.channels != c.features;
    const int64_t free = setting.machine.registers() - 1 - int64_t{shuffled};
    const int64_t sums =
        free - (shuffled || setting.problem.type_a != Type::f32 ? std::clamp<int64_t>(x.taps, 3, 7) : 3);
    strips = {x, sums / std::min(config[kTileVectors], widest), true};
    width = std::min(widest, int64_t(std::bit_floor(uint64_t(sums / strips.length))));
    spare = free - width * strips.length;
  } else if (given.is_filter_gradient()) {
    constexpr int64_t kLongest =
        64;  // The portable kernel reads a strip once for each tap, so it must stay in the cache.
    strips = {x, kLongest, true};
  } else {
    strips = {x, kPortablePixels, false};
  }
  // A kernel prefetches and copies for one row only.
  if (generated && !prefetch && !copies) rows_together = std::min(config[kRowsTogether], c.axes[kY].out);
  bands = {c.axes[kY], std::max(config[kBandRows], rows_together), true};
  columns = c.axes[kImage].out * c.axes[kZ].out * bands.count * strips.count;
  vector_blocks = std::min(ceil_div(vectors, kWidestTile), ceil_div(c.groups, config[kBlockGroups]));

  // Work is cancelled between tasks, so a large problem gets more of them than its knobs ask for. So does a large
  // filter gradient, as the rounding errors of a task's sums grow with their length.
  constexpr double kMostMultiplyAdds = 1e9;
  constexpr int64_t kLongestSum = 1 << 15;
  const int64_t threads = config[kDepthwiseThreads];
  const double work =
      double(c.pixels()) * double(c.terms()) * double(c.groups * c.features) * phases_together(setting.problem);
  column_blocks = ceil_div(std::max(config[kTasksEach] * threads, int64_t(work / kMostMultiplyAdds)), vector_blocks);
  if (given.is_filter_gradient()) column_blocks = std::max(column_blocks, c.pixels() / kLongestSum);
  column_blocks = std::min(column_blocks, columns);
  while (tasks() % threads != 0 && column_blocks < columns) ++column_blocks;
}

}  // namespace hone::impl::cpu
