// The engine `depthwise`: its knobs and its cost model.
#include "backends/cpu/cost.h"
#include "backends/cpu/depthwise/passes.h"
#include "backends/cpu/simd/strips.h"

namespace hone::impl::cpu {
namespace {

double work_of(const Setting& s, const Correlation& given) {
  const Correlation& c = given.windows();
  const Axis& x = c.axes[Correlation::kX];
  const auto vectors = double(ceil_div(c.groups, groups_per_vector(s, c)));
  const bool windowed = !given.forward && x.stride <= 2 && x.taps >= 3 && s.arithmetic == Arithmetic::f32;
  const double each_tap = (windowed ? 0.6 : 1.2) * s.machine.vector_cycles *
                          (c.channels != c.features ? 1.15
                           : c.channels > 1         ? 0.9
                                                    : 1);
  const double pixels = double(c.pixels()) / double(x.out) * double(round_up(x.out, kStripPixels));
  return vectors * pixels * (share_of_taps(c) * double(c.taps() * c.channels) * each_tap + 11);
}

std::optional<KnobSpace> space(const Setting& s, const Correlation& given) {
  const Correlation& c = given.windows();
  if (!s.problem.is_conv() || c.groups == 1 || (s.arithmetic != Arithmetic::f32 && s.arithmetic != Arithmetic::f64))
    return std::nullopt;
  if (groups_per_vector(s, c) == 0) return std::nullopt;
  if (given.forward && (c.channels * c.features > 1 || s.arithmetic != Arithmetic::f32)) return std::nullopt;
  const Axis &y = c.axes[Correlation::kY], &x = c.axes[Correlation::kX];
  const bool pairs_rows =
      !given.forward && y.stride == 1 && y.taps > 1 && x.stride == 1 && x.taps > 2 && s.machine.registers() == 32;
  return KnobSpace({{"groups", up_to(c.groups, {std::max<int64_t>(32 / c.features, 4), 128, 512, 2048})},
                    {"tasks", {1, 4, 16}},
                    {"rows", {1, pairs_rows ? 2 : 1}},
                    {"prefetch", {0, given.forward ? 0 : 1}},
                    {"threads", thread_counts(s.machine, work_of(s, given))}});
}

std::optional<double> cost(const Setting& s, const Correlation& given, const Config& config, bool cold) {
  const Correlation& c = given.windows();
  const int64_t blocks = ceil_div(c.groups, config[kBlockGroups]), threads = config[kDepthwiseThreads];
  const double weights = double(c.groups * c.taps() * c.channels * c.features) * 4;
  double work = work_of(s, given) + double(c.pixels() * blocks) * 6;
  work += weights * double(c.pixels()) / kStripPixels * reread(s.machine, 4 * weights / double(blocks));
  if (!s.problem.const_b && !given.forward) work += weights;
  if (config[kStripRows] == 2) work *= 0.9;
  // Where constants are cold the layer runs among others, so its tensors are not in this core's caches either. A race
  // cannot show that, as it runs on one set of tensors: the model has to keep the search from those that would stall.
  const double bytes = double(c.groups) * double(c.inputs() * c.channels + c.pixels() * c.features) * 4;
  const bool far = !given.forward && (cold || bytes > 16e6);
  if (config[kPrefetch] == 0 && far) work = std::max(1.6 * work, bytes * kFromMemory * 1.6);
  if (config[kPrefetch] != 0) work = std::max(1.1 * work, far ? bytes * kFromMemory : 0);
  const double cycles = in_parallel(work, round_up(std::max(blocks, config[kTasksEach] * threads), threads), threads);
  return cold ? with_stream(cycles, weights, threads, threads, 1) : cycles;
}

std::unique_ptr<Pass> build(const Setting& s, const Correlation& c, const Config& config) {
  return c.forward ? make_depthwise_gradient_pass(s, *c.forward, config) : make_strip_pass(s, c, config);
}

}  // namespace

Algorithm depthwise_algorithm() {
  return {{"depthwise", "a sliding window over vectors of channels, for depthwise layers and small groups", "1"},
          false,
          space,
          cost,
          build};
}

}  // namespace hone::impl::cpu
