// The engine `depthwise`: what it applies to, and its knobs.
#include <algorithm>

#include "backends/cpu/engines/cost.h"
#include "backends/cpu/engines/depthwise/blocking.h"
#include "backends/cpu/engines/depthwise/depthwise_cost.h"
#include "backends/cpu/engines/depthwise/passes.h"

namespace hone::impl::cpu {
namespace {

constexpr std::array<std::string_view, 2> kAheadNames{"row", "strip"};

// A larger filter is summed in several goes, and has enough arithmetic to hide its transfers.
bool is_summed_in_one_go(const Correlation& c) { return c.terms() <= 9; }

// Two rows of a filter gradient share their common lines of the input. But pixels that are a multiple of 512 bytes
// apart use at most an eighth of the first-level cache, which then cannot keep the larger window for the next vector.
std::vector<int64_t> together_values(const Correlation& c) {
  return {is_summed_in_one_go(c) && c.axes[kX].a_pitch * kFloat % 512 != 0 ? 2 : 1, 1, 2};
}

// Two vectors then read each cache line, one after the other, and only the first misses.
bool reads_lines_twice(const Setting& s, const Correlation& c) {
  return is_summed_in_one_go(c) && depthwise_lanes(s) * kFloat < kCacheLine;
}

// Without looking ahead, nothing would be fetched throughout the second reading.
std::vector<int64_t> lookahead_values(const Setting& s, const Correlation& c) {
  const bool leaves_l2 = (c.inputs() + c.pixels()) * c.groups * kFloat > s.machine.l2 * s.machine.threads;
  return {reads_lines_twice(s, c) && leaves_l2 ? 1 : 0, 0, 1};
}

// By default, the longest strip whose lines stay in the first-level cache for their second reading, if any does.
std::vector<int64_t> pixels_values(const Setting& s, const Correlation& c) {
  const Axis& x = c.axes[kX];
  const auto stays = [&](int64_t pixels) {
    const int64_t inputs = c.taps() / x.taps * ((pixels - 1) * std::min(x.stride, x.taps) + x.taps);
    return strided_footprint(double(inputs), kCacheLine, x.dilation * x.a_pitch * kFloat) <= double(s.machine.l1);
  };
  int64_t pixels = kLongestGradientStrip;
  while (reads_lines_twice(s, c) && stays(2) && !stays(pixels)) pixels /= 2;
  return {pixels, kLongestGradientStrip, 4, 2};
}

std::optional<KnobSpace> depthwise_space(const Setting& s, const Correlation& given) {
  const Correlation& c = given.windows();
  const bool gradient = given.is_filter_gradient();
  if (!s.problem.is_conv() || c.groups == 1) return std::nullopt;
  if (s.arithmetic != Arithmetic::f32 && (s.arithmetic != Arithmetic::f64 || gradient)) return std::nullopt;
  if (groups_per_vector(s, c) == 0) return std::nullopt;
  // The ranges of accepted values are for the tags of other sizes, machines and releases.
  constexpr int64_t kMostRows = 8, kMostCopiedTaps = 64;
  const int64_t rows = ceil_div(c.axes[kY].out, c.axes[kY].dilation);
  const bool can_copy = c.channels > 1 && c.taps() <= kMostCopiedTaps;
  // In a strided layer, one strip's arithmetic is too short to hide the fetching of the next.
  const bool strided = s.problem.conv.stride.back() > 1;
  // A tag that does not name its threads means all of them.
  std::vector<int64_t> threads = thread_counts(s.machine, depthwise_work(s, given));
  threads.insert(threads.begin(), s.machine.threads);
  return KnobSpace({{"groups", up_to(c.groups, {std::max<int64_t>(32 / c.features, 4), 64, 128, 256, 512, 2048})},
                    {"tasks", {1, 4, 16}},
                    {"rows",
                     {1, std::min<int64_t>(rows, 2), std::min<int64_t>(rows, 4), std::min(rows, kMostRows)},
                     {},
                     Knob::unless_first,
                     {1, kMostRows + 1}},
                    {"prefetch", {0, 1}, {}, gradient ? Knob::unless_first : Knob::always},
                    {"copy", {0, can_copy ? 1 : 0}, {}, Knob::unless_first},
                    {"threads", threads, {}, Knob::unless_first, {1, s.machine.threads + 1}},
                    {"width", {1, 2, kWidestTile}, {}, Knob::unless_first},
                    refinement("ahead", {strided ? 0 : 1, 0, 1}, kAheadNames),
                    refinement("together", gradient ? together_values(c) : std::vector<int64_t>{1}),
                    refinement("lookahead", gradient ? lookahead_values(s, c) : std::vector<int64_t>{0}),
                    refinement("pixels", gradient ? pixels_values(s, c) : std::vector{kLongestGradientStrip})});
}

std::string format(const Setting& /*s*/, const Correlation& /*c*/, const Config& /*config*/) { return "lanes"; }

void depthwise_describe(const Setting& s, const Correlation& c, const Config& config, Description& description) {
  const StripBlocking b(s, c, config, generates_strips(s, c.windows()));
  description.insert(description.end(), {b.width, b.strips.length, b.bands.length, b.vector_blocks, b.column_blocks,
                                         b.prefetch ? 1 + int64_t(*b.prefetch) : 0, int64_t{b.copies},
                                         config[kDepthwiseThreads], b.rows_together, int64_t{b.looks_ahead}});
}

// Portable kernels can widen A too, but slowly, which will do where generated ones are refused.
bool widens_a(const Problem& p, const Machine& machine) {
  constexpr std::array kTypes{Type::f16, Type::bf16, Type::u8, Type::s8};
  return has_generator(machine.isa) && p.is_conv() && !p.is_wgrad() &&
         std::max(p.conv.filter.back(), p.conv.stride.back()) <= kMostGeneratedTaps &&
         std::ranges::count(kTypes, p.type_a) > 0;
}

}  // namespace

Algorithm depthwise_algorithm() {
  return {
      .info = {"depthwise", "a sliding window over vectors of channels, for depthwise layers and small groups", "1"},
      .space = depthwise_space,
      .cost = depthwise_cost,
      .format = format,
      .describe = depthwise_describe,
      .build_together = make_depthwise_pass,
      .widens_a = widens_a};
}

}  // namespace hone::impl::cpu
