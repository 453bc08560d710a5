// The engine `depthwise`: its knobs and its cost model.
#include "backends/cpu/engines/cost.h"
#include "backends/cpu/engines/depthwise/blocking.h"
#include "backends/cpu/engines/depthwise/passes.h"
#include "backends/cpu/microkernels/strips.h"

namespace hone::impl::cpu {
namespace {

double work_of(const Setting& s, const Correlation& given) {
  const Correlation& c = given.windows();
  const Axis& x = c.axes[kX];
  const auto vectors = double(ceil_div(c.groups, groups_per_vector(s, c)));
  const bool windowed = !given.is_filter_gradient() && x.stride <= 2 && x.taps >= 3 && s.arithmetic == Arithmetic::f32;
  const double each_tap = (windowed ? 0.6 : 1.2) * s.machine.vector_cycles *
                          (c.channels != c.features ? 1.15
                           : c.channels > 1         ? 0.9
                                                    : 1);
  const double pixels = double(c.pixels()) / double(x.out) * double(round_up(x.out, kPortablePixels));
  return vectors * pixels * (share_of_taps(c) * double(c.terms()) * each_tap + 11);
}

std::optional<KnobSpace> space(const Setting& s, const Correlation& given) {
  const Correlation& c = given.windows();
  if (!s.problem.is_conv() || c.groups == 1 || (s.arithmetic != Arithmetic::f32 && s.arithmetic != Arithmetic::f64))
    return std::nullopt;
  if (groups_per_vector(s, c) == 0) return std::nullopt;
  if (given.is_filter_gradient() && s.arithmetic != Arithmetic::f32) return std::nullopt;
  return KnobSpace({{"groups", up_to(c.groups, {std::max<int64_t>(32 / c.features, 4), 64, 128, 256, 512, 2048})},
                    {"tasks", {1, 4, 16}},
                    {"rows", {1, 2, 4, 8, 16}, {}, Knob::unless_first, {1, 1000}},
                    {"prefetch", {0, 1, 2, 3, 4}, {}, Knob::unless_first},
                    {"copy", {0, c.channels > 1 && c.taps() <= 64 ? 1 : 0}, {}, Knob::unless_first},
                    {"threads", thread_counts(s.machine, work_of(s, given))},
                    {"width", {1, 2, 4}, {}, Knob::unless_first}});
}

std::optional<double> cost(const Setting& s, const Correlation& given, const Config& config, bool cold) {
  const Correlation& c = given.windows();
  const int64_t blocks = ceil_div(c.groups, config[kBlockGroups]), threads = config[kDepthwiseThreads];
  const double weights = double(c.groups * c.taps() * c.channels * c.features) * 4;
  double work = work_of(s, given) + double(c.pixels() * blocks) * 6;
  work += weights * double(c.pixels()) / kPortablePixels * reread(s.machine, 4 * weights / double(blocks));
  if (!s.problem.const_b && !given.is_filter_gradient()) work += weights;
  const Axis& x = c.axes[kX];
  const double window = double(c.taps()) / double(x.taps) * double(kPortablePixels * x.stride + x.taps);
  if (config[kCopyWindows] != 0) {
    work *= 1 + 0.8 / double(c.channels);
  } else if (c.channels > 2 && strided_footprint(window, kCacheLine, x.a_pitch * kFloat) > double(s.machine.l1)) {
    work *= 1.25;
  }
  // The activations come from beyond this core's caches where the layer runs among others, or where they are large.
  // Prefetching costs instructions and hides the whole transfer. Without it, the core stalls for a part of the
  // transfer.
  constexpr double kLastLevelCache = 16e6, kPrefetchCost = 1.1, kStalledShare = 0.3;
  const double bytes = double(c.groups) * double(c.inputs() * c.channels + c.pixels() * c.features) * 4;
  const bool streams = !given.is_filter_gradient() && config[kCopyWindows] == 0 && (cold || bytes > kLastLevelCache);
  const double transfer = streams ? bytes * kFromMemory : 0;
  work = config[kPrefetch] != 0 ? std::max(kPrefetchCost * work, transfer)
                                : std::max(work, transfer) + kStalledShare * std::min(work, transfer);
  const double cycles =
      parallel_cycles(work, round_up(std::max(blocks, config[kTasksEach] * threads), threads), threads);
  return cold ? with_stream(cycles, weights, threads, threads, 1) : cycles;
}

std::string format(const Setting& /*s*/, const Correlation& /*c*/, const Config& /*config*/) { return "lanes"; }

void describe(const Setting& /*s*/, const Correlation& c, const Config& config, Description& description) {
  Config resolved = config;
  resolved[kBlockGroups] = ceil_div(c.windows().groups, config[kBlockGroups]);
  description.insert(description.end(), resolved.begin(), resolved.end());
}

}  // namespace

Algorithm depthwise_algorithm() {
  return {{"depthwise", "a sliding window over vectors of channels, for depthwise layers and small groups", "1"},
          false,
          space,
          cost,
          make_depthwise_pass,
          format,
          describe};
}

}  // namespace hone::impl::cpu
