// The engine `upsample`, for a transposed convolution whose sums are so short that writing D should set the pace.
#include <algorithm>
#include <numeric>

#include "backends/cpu/engines/late_epilogue.h"
#include "backends/cpu/engines/upsample/frames.h"
#include "backends/cpu/engines/upsample/upsample_pass.h"

namespace hone::impl::cpu {
namespace {

// About the number of phases of an outer axis that have taps.
int64_t phases_along(const ConvShape& conv, int axis) {
  return std::min({conv.stride[axis - 1], conv.in[axis - 1], conv.filter[axis - 1]});
}

// They share the tasks and the hand-off.
int64_t outer_phases(const Setting& s) { return phases_along(s.problem.conv, kZ) * phases_along(s.problem.conv, kY); }

// The inputs of one frame once they are spread, in the phase with most taps of an image that is large enough.
double spread_bytes_of_a_frame(const Setting& s, const Correlation& lines) {
  const ConvShape& conv = s.problem.conv;
  const FrameLayout layout(s, lines);
  double bytes = double(lines.channels) * double(layout.slots * layout.slot * kFloat);
  for (const int i : {kZ - 1, kY - 1})
    bytes *= double(ceil_div(conv.filter[i], conv.stride[i] / std::gcd(conv.stride[i], conv.dilation[i])));
  return bytes;
}

// For one phase on one thread.
double upsample_cycles(const Setting& s, const Correlation& c) {
  // In cycles. Nearly every multiply-add has a load of its own.
  constexpr double kEachTerm = 0.8, kEachVector = 2.5, kPartialStore = 2, kSpreadVector = 8, kEachPiece = 150;
  constexpr double kEndsOfAPiece = 2;  // Its small tiles cost about as much as this many more frames.
  const FrameLayout layout(s, c);
  const double each_vector =
      s.machine.vector_cycles * (double(layout.overlap * FrameLayout::terms(c)) * kEachTerm + kEachVector) +
      (layout.hop < layout.lanes ? kPartialStore : 0);
  // The phases that read the same lines of A spread them only once.
  const double sharers = double(phases_along(s.problem.conv, kY)) / double(c.axes[kY].dilation);
  const int64_t vectors = layout.weight_pitch / layout.lanes,
                spread = FrameLayout::terms(c) * layout.slots * layout.filled / layout.lanes;
  double each_frame = double(vectors) * each_vector + double(spread) * kSpreadVector / std::max(1.0, sharers);
  if (!layout.writes_d)
    each_frame +=
        double(layout.x.stride) * LateEpilogue(s, layout.period, layout.x.d_pitch).cycles_per_pixel(layout.lanes);
  const double packing = s.problem.const_b ? 0 : double(layout.weights(c));
  const int64_t lines = c.pixels() / layout.x.out;
  return packing + double(lines) * (double(layout.frames.size()) * each_frame +
                                    double(layout.pieces(s.machine, c)) *
                                        (kEachPiece + kEndsOfAPiece * double(vectors) * each_vector));
}

// None of these conditions depends on a size that may be a range.
std::optional<KnobSpace> upsample_space(const Setting& s, const Correlation& lines) {
  constexpr int64_t kShortSum = 4, kLongestSum = 8, kNarrowestVector = 4;
  const Axis& x = lines.axes[kX];
  // All outputs of a frame must have equally many taps, as a weight of zero would turn an infinite input into NaN.
  if (s.arithmetic != Arithmetic::f32 || x.stride == 1 || x.dilation != 1 || x.taps % x.stride != 0)
    return std::nullopt;
  // Each term has to be spread, which only a long frame repays, so a larger stride allows a few more along x. Longer
  // sums are for `overlap_add` and `depthwise`.
  if (x.taps / x.stride * lines.channels > std::clamp(x.stride, kShortSum, kLongestSum) ||
      x.stride * lines.groups * lines.features < kNarrowestVector)
    return std::nullopt;
  constexpr double kMostSpreadBytes = 512 << 10;  // About what a core can keep in its own caches.
  if (spread_bytes_of_a_frame(s, lines) * FrameLayout::kFewestFrames > kMostSpreadBytes) return std::nullopt;
  return KnobSpace({{"threads", thread_counts(s.machine, upsample_cycles(s, lines) * double(outer_phases(s)))}});
}

std::optional<double> upsample_cost(const Setting& s, const Correlation& lines, const Config& config, bool /*cold*/) {
  const FrameLayout layout(s, lines);
  const int64_t phases = outer_phases(s),
                units = lines.pixels() / layout.x.out * layout.pieces(s.machine, lines) * phases;
  const double work = upsample_cycles(s, lines) * double(phases);
  return parallel_cycles(work, FrameLayout::tasks_for(units, config[0]), config[0]) / double(phases);
}

std::string upsample_format(const Setting& /*s*/, const Correlation& /*c*/, const Config& /*config*/) {
  return "frames";
}

void describe_upsample(const Setting& /*s*/, const Correlation& /*c*/, const Config& config, Description& description) {
  description.push_back(config[0]);
}

}  // namespace

Algorithm upsample_algorithm() {
  return {.info = {"upsample", "vectors along the output, for transposed convolutions with very short sums", "1"},
          .space = upsample_space,
          .cost = upsample_cost,
          .format = upsample_format,
          .describe = describe_upsample,
          .correlations = line_correlations_of,
          .build_together = make_upsample_pass};
}

}  // namespace hone::impl::cpu
