// The engine `depthwise`: vectors run across groups, and each work-item takes a strip of outputs along x.
#include "backends/gpu/cost.h"
#include "backends/gpu/macros.h"
#include "backends/gpu/operands.h"
#include "backends/gpu/product.h"

namespace hone::impl::gpu {
namespace {

enum DepthwiseKnob { kStrip, kLanes, kRuns, kPacked };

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

std::optional<KnobSpace> space(const Setting& s) {
  if (!has_small_groups(s.problem)) return std::nullopt;
  const Sizes sizes = sizes_for(s);
  const bool gradient = s.problem.is_wgrad();
  return KnobSpace({{"strip", gradient ? std::vector<int64_t>{1} : within(sizes.rows, {1, 2, 4, 8})},
                    {"width", within(std::min<int64_t>(sizes.columns, s.traits.is_cpu ? 16 : 8), {1, 2, 4, 8, 16})},
                    {"split", gradient ? split_counts(s.traits, sizes) : std::vector<int64_t>{1}},
                    {"b", {s.access.b_packed == Access::once ? 1 : 0, gradient ? 0 : 1}, kPackNames}});
}

std::optional<Cost> cost(const Setting& s, const Config& config) {
  const Sizes sizes = sizes_for(s);
  std::optional<Cost> total = joining(s, sizes, config[kRuns]);
  if (!total || (!s.traits.is_cpu && config[kStrip] * config[kLanes] > (s.problem.acc == Type::f64 ? 16 : 32)))
    return std::nullopt;
  const auto strip = double(config[kStrip]), lanes = double(config[kLanes]),
             taps = double(sizes.taps) / double(config[kRuns]);
  const bool a_adjacent =
      s.problem.conv.layout == Layout::nhwc && s.product.extents[kChannel] * s.product.extents[kFeature] == 1;
  const int64_t in_16_bytes = 16 / bytes_of(s.problem.type_a, 1);
  const double loads_in_vector = std::ceil(lanes / double(s.traits.is_cpu ? s.traits.native_width : in_16_bytes));
  // On a GPU, each of the loads of a vector touches all the cache lines of the warp's vectors.
  const double vector_load = s.traits.is_cpu ? loads_in_vector : loads_in_vector * loads_in_vector;
  const double shared = s.problem.conv.stride[2] == 1 ? double(s.product.extents[kTapX]) : 1;
  const double loads =
      (1 + (strip - 1) / shared) * (a_adjacent ? vector_load : lanes) + (config[kPacked] != 0 ? vector_load : lanes);
  const double step = s.traits.is_cpu ? loads + strip * vector_load : 8 * loads + strip * lanes;
  const double items = double(sizes.batches * config[kRuns] * ceil_div(sizes.rows, config[kStrip])) *
                       double(ceil_div(sizes.columns, config[kLanes]));
  total = *total + computing(s.traits, items, taps * (step + 2) + 10 * strip + 40, taps / 8 + 1);
  if (config[kPacked] == 0 || s.access.b_packed == Access::once) return total;
  const auto bytes = double(bytes_of(s.problem.type_b, sizes.taps * round_up(sizes.columns, config[kLanes])));
  return *total + moving(s.traits, 6 * bytes, bytes);
}

void write(const Setting& s, const Config& config, Recipe& recipe) {
  constexpr int64_t kMostUnrolled = 64;
  Nest nest = nest_of(s);
  const Sizes sizes = sizes_of(nest);
  if (config[kPacked] != 0) recipe.pack_b(nest, round_up(sizes.columns, config[kLanes]));
  // The last strip may hang over the edge. Unless a bound stops it already, it gets one.
  const auto stops_strip = [](const Bound& bound) { return bound.position.steps[kX] != 0; };
  const bool hangs_over = sizes.rows % config[kStrip] != 0 && std::ranges::none_of(nest.a.bounds, stops_strip);
  if (hangs_over) {
    Affine row;
    row.steps[kX] = 1;
    nest.a.bound(row, sizes.rows, 0);
  }
  const int64_t line = s.problem.is_wgrad() ? 1 : nest.extents[kTapX];
  const int64_t depth = !s.problem.is_wgrad() && sizes.taps * config[kStrip] <= 2 * kMostUnrolled ? sizes.taps
                        : line <= 16                                                              ? line
                                                                                                  : 1;
  const ConvShape& c = s.problem.conv;
  const bool slides = c.dir == Direction::fprop && !c.flip && c.dilation[2] == 1 && line <= 16 && !hangs_over;
  recipe.add("depthwise", nest,
             {kernel_source("lanes.cl"), config[kStrip], config[kLanes], config[kLanes], slides ? depth / line : depth,
              0, config[kRuns], slides ? define("LINE", line) + define("SLIDE", c.stride[2]) : ""});
}

}  // namespace

Algorithm depthwise_algorithm() {
  return {{"depthwise", "strips of outputs with vectors across groups, for depthwise layers and small groups", "1"},
          space,
          cost,
          write};
}

}  // namespace hone::impl::gpu
