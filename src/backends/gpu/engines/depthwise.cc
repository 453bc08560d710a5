// The engine `depthwise`: vectors run across groups, and each work-item takes a strip of outputs along x.
#include "backends/gpu/cost.h"
#include "backends/gpu/macros.h"
#include "backends/gpu/operands.h"
#include "backends/gpu/product.h"

namespace hone::impl::gpu {
namespace {

// A work-item takes `lines` strips, one below the other, each of `strip` outputs by `width` columns. `split` and `b`
// are as in product.h.
enum DepthwiseKnob { kStrip, kLanes, kRuns, kPacked, kLines };

// The product, with its groups moved into the columns. Lines go into the batch, which leaves a row for each x.
Nest nest_of(const Setting& s) {
  Nest nest = s.product;
  nest.column = Loops{kGroup} + nest.column;
  nest.tap = std::exchange(nest.channel, {}) + nest.tap;
  nest.batch = {};
  if (s.problem.is_wgrad()) return nest;
  nest.batch = {kImage, kZ, kY};
  nest.row = {kX};
  return nest;
}

Sizes sizes_for(const Setting& s) {
  const Sizes& all = s.sizes;
  const int64_t rows = s.problem.is_wgrad() ? all.rows : s.product.extents[kX];
  return {all.rows / rows, rows, all.batches * all.columns, all.terms(), 1};
}

// Whether neighbouring outputs along x meet the same inputs, at later taps.
bool can_slide(const Setting& s) {
  const ConvShape& c = s.problem.conv;
  return c.dir == Direction::fprop && !c.flip && c.dilation[2] == 1 && c.filter[2] <= 16;
}

// The numbers of strips, one below the other, that can share their inputs. A CPU finds those in its cache anyway.
std::vector<int64_t> line_counts(const Setting& s) {
  const ConvShape& c = s.problem.conv;
  std::vector<int64_t> counts{1};
  if (s.traits.is_cpu || !can_slide(s) || c.dilation[1] != 1 || c.filter[1] <= c.stride[1] || c.filter[2] == 1 ||
      s.sizes.terms() != c.filter[1] * c.filter[2] || s.sizes.terms() > 25)
    return counts;
  for (const int64_t count : {2, 3, 4, 7}) {
    if (s.product.extents[kY] % count == 0) counts.push_back(count);
  }
  return counts;
}

// Makes the batch count groups of this many lines, and the taps run through all the inputs of such a group.
void join_lines(Nest& nest, int64_t lines, int64_t stride) {
  nest.extents[kY] /= lines;
  nest.extents[kTapY] += (lines - 1) * stride;
  nest.cell_tap = {kCellY};
  nest.extents[kCellY] = lines;
  nest.d.at.steps[kCellY] = nest.d.at.steps[kY];
  nest.d.at.steps[kY] *= lines;
  nest.a.at.steps[kY] *= lines;
  for (Bound& bound : nest.a.bounds) bound.position.steps[kY] *= lines;
}

// The last strip may hang over the edge. Unless a bound stops it already, it needs one.
bool hangs_over(const Nest& nest, int64_t strip) {
  const auto stops_strip = [](const Bound& bound) { return bound.position.steps[kX] != 0; };
  return nest.extents[kX] % strip != 0 && std::ranges::none_of(nest.a.bounds, stops_strip);
}

std::optional<KnobSpace> depthwise_space(const Setting& s) {
  if (!has_small_groups(s.problem)) return std::nullopt;
  const Sizes sizes = sizes_for(s);
  const bool gradient = s.problem.is_wgrad();
  return KnobSpace({{"strip", gradient ? std::vector<int64_t>{1} : within(sizes.rows, {1, 2, 4, 8})},
                    {"width", within(std::min<int64_t>(sizes.columns, s.traits.is_cpu ? 16 : 8), {1, 2, 4, 8, 16})},
                    {"split", gradient ? split_counts(s.traits, sizes) : std::vector<int64_t>{1}},
                    {"b", {s.access.b_packed == Access::once ? 1 : 0, gradient ? 0 : 1}, kPackNames},
                    {"lines", line_counts(s), {}, Knob::unless_first}});
}

// The inputs of a work-item that has several lines.
int64_t inputs_of_lines(const ConvShape& c, const Config& config) {
  return ((config[kStrip] - 1) * c.stride[2] + c.filter[2]) * ((config[kLines] - 1) * c.stride[1] + c.filter[1]);
}

// A compiler loads all that a work-item needs at once, so there must be registers for it.
bool fits_in_registers(const Setting& s, const Config& config) {
  constexpr int64_t kMostInputs = 48;
  const int64_t bytes = bytes_of(sum_type(s.problem), config[kStrip] * config[kLanes]);
  if (config[kLines] == 1) return s.traits.is_cpu || bytes <= 128;
  return bytes * config[kLines] <= 256 && bytes <= 128 && inputs_of_lines(s.problem.conv, config) <= kMostInputs &&
         !hangs_over(s.product, config[kStrip]);
}

// The cycles for which a work-item issues.
double cycles_of(const Setting& s, const Config& config, double taps) {
  const ConvShape& c = s.problem.conv;
  const auto strip = double(config[kStrip]), lanes = double(config[kLanes]);
  const bool a_adjacent = c.layout == Layout::nhwc && s.product.extents[kChannel] * s.product.extents[kFeature] == 1;
  if (s.traits.is_cpu) {
    const double vector = std::ceil(lanes / double(s.traits.native_width));
    const double inputs = 1 + (strip - 1) / (c.stride[2] == 1 ? double(s.product.extents[kTapX]) : 1);
    const double loads = inputs * (a_adjacent ? vector : lanes) + (config[kPacked] != 0 ? vector : lanes);
    return taps * (loads + strip * vector + 2) + 10 * strip + 40;
  }
  // These numbers are fitted to an H100. Each of the loads of a vector touches all the cache lines of the warp's
  // vectors.
  const auto bytes = double(bytes_of(s.problem.type_a, config[kLanes]));
  const auto load = [&](bool adjacent) {
    return 4.6 * (adjacent ? std::pow(std::ceil(bytes / 16), 2) : lanes) + 0.44 * bytes;
  };
  const double shared = can_slide(s) ? std::min(1.0, double(c.stride[2]) / double(c.filter[2])) : 1;
  const double inputs = config[kLines] > 1 ? double(inputs_of_lines(c, config)) : taps * (1 + (strip - 1) * shared);
  const double outputs = strip * lanes * double(config[kLines]);
  // The more registers it takes, the fewer run at once.
  return (outputs * (0.26 * taps + 0.5) + inputs * load(a_adjacent) + taps * load(config[kPacked] != 0) + 3) *
         (1 + std::pow(outputs / 35, 2));
}

std::optional<Cost> depthwise_cost(const Setting& s, const Config& config) {
  const Sizes sizes = sizes_for(s);
  std::optional<Cost> total = joining(s, sizes, config[kRuns]);
  if (!total || !fits_in_registers(s, config)) return std::nullopt;
  const double taps = double(sizes.taps) / double(config[kRuns]);
  const double items =
      double(ceil_div(sizes.batches, config[kLines]) * config[kRuns] * ceil_div(sizes.rows, config[kStrip])) *
      double(ceil_div(sizes.columns, config[kLanes]));
  const Cost work = computing(s.traits, items, cycles_of(s, config, taps), taps / 8 + 1);
  total = *total + (s.traits.is_cpu
                        ? work
                        : over_all_tensors(s, (work.seconds - launch_seconds(s.traits)) / cycle_seconds(s.traits)));
  if (config[kPacked] == 0 || s.access.b_packed == Access::once) return total;
  const auto bytes = double(bytes_of(s.problem.type_b, sizes.taps * round_up(sizes.columns, config[kLanes])));
  return *total + moving(s.traits, 6 * bytes, bytes);
}

void depthwise_write(const Setting& s, const Config& config, Recipe& recipe) {
  constexpr int64_t kMostUnrolled = 64;
  Nest nest = nest_of(s);
  const Sizes sizes = sizes_of(nest);
  if (config[kPacked] != 0) recipe.pack_b(nest, round_up(sizes.columns, config[kLanes]));
  const bool hanging = hangs_over(nest, config[kStrip]);
  if (hanging) {
    Affine row;
    row.steps[kX] = 1;
    nest.a.bound(row, sizes.rows, 0);
  }
  const int64_t line = s.problem.is_wgrad() ? 1 : nest.extents[kTapX];
  const int64_t depth = !s.problem.is_wgrad() && sizes.taps * config[kStrip] <= 2 * kMostUnrolled ? sizes.taps
                        : line <= 16                                                              ? line
                                                                                                  : 1;
  const ConvShape& c = s.problem.conv;
  Method method{kernel_source("lanes.cl"), config[kStrip], config[kLanes], config[kLanes], depth, 0, config[kRuns]};
  if (can_slide(s) && !hanging) {
    method.depth /= line;
    method.macros = define("LINE", line) + define("SLIDE", c.stride[2]);
  }
  if (config[kLines] > 1) {
    join_lines(nest, config[kLines], c.stride[1]);
    method.depth = nest.extents[kTapY];
    method.macros += define("LINES", config[kLines]) + define("DROP", line * c.stride[1]);
  }
  // In a line, no lane of a warp is left idle by the number of channels.
  if (!s.traits.is_cpu) method.groups = Method::kForEachTile;
  recipe.add("depthwise", nest, method);
}

}  // namespace

Algorithm depthwise_algorithm() {
  return {{"depthwise", "strips of outputs with vectors across groups, for depthwise layers and small groups", "1"},
          depthwise_space,
          depthwise_cost,
          depthwise_write};
}

}  // namespace hone::impl::gpu
