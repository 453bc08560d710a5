// The engines `winograd`, `winograd_lean` and `integer_winograd`: their knobs and their cost model.
#include <fmt/format.h>

#include <cmath>

#include "backends/cpu/engines/cost.h"
#include "backends/cpu/engines/winograd/limits.h"
#include "backends/cpu/engines/winograd/passes.h"
#include "backends/cpu/microkernels/paired.h"

namespace hone::impl::cpu {
namespace {

bool can_pair(const Setting& s) { return s.machine.spare_adders && s.arithmetic == Arithmetic::f32; }

// What follows from the three tile sizes alone.
struct Shape {
  Shape(const Setting& s, const Correlation& c, const Config& config) : tiles(c.axes[kImage].out) {
    for (int i = 0; i < kAxes; ++i) {
      transforms[i] = find_transform(s, c.axes[i + 1], config[kTileZ + i]);
      if (transforms[i] == nullptr) return;
      tiles *= tiles_along(c.axes[i + 1], transforms[i]->outputs);
      points *= double(transforms[i]->points);
    }
    exists = true;
  }

  // To transform one vector of one tile. Stores, or else arithmetic, set the pace.
  double cycles(Stage stage) const {
    double total = 0;
    for (int i = 0; i < kAxes; ++i) {
      const Transform::Part& part = (*transforms[i])[stage];
      double lines = transforms[i]->points > 1 ? 1 : 0;
      for (int j = 0; j < kAxes; ++j)
        lines *= j == i ? 1 : double(j < i ? (*transforms[j])[stage].inputs : (*transforms[j])[stage].outputs);
      total += lines * std::max(1.2 * double(part.outputs), double(part.steps + 2 * (part.inputs + part.outputs)) / 4);
    }
    return total;
  }

  // To transform all the tiles of a group, without the wait for memory.
  double input_cycles(const Setting& s, double channels, double lanes) const {
    return double(tiles) * (channels / lanes * cycles(Stage::input) * s.machine.vector_cycles * 1.25 + 90);
  }
  double output_cycles(const Setting& s, double features, double lanes, double chunks) const {
    return double(tiles) * (features / lanes * cycles(Stage::output) * s.machine.vector_cycles * 1.45 + 150 * chunks);
  }

  bool exists = false;
  AxisTransforms transforms{};
  int64_t tiles;
  double points = 1;
};

// The tile sizes worth trying on an axis: those that no smaller tile matches in products.
std::vector<int64_t> tile_sizes(const Setting& s, const Axis& axis) {
  std::vector<int64_t> sizes;
  int64_t fewest = INT64_MAX;
  for (const Transform& t : transforms(s.machine.isa, s.arithmetic)) {
    if (find_transform(s, axis, t.outputs) != &t) continue;
    const int64_t products = tiles_along(axis, t.outputs) * t.points;
    if (products < fewest) sizes.push_back(t.outputs);
    fewest = std::min(fewest, products);
  }
  if (sizes.size() > 3) sizes.erase(sizes.begin());
  return sizes;
}

template <Arithmetic kArithmetic>
std::optional<KnobSpace> winograd_space(const Setting& s, const Correlation& given) {
  // Small integers can be summed in f32, but then no transform may round.
  if (s.arithmetic != kArithmetic || (s.problem.acc == Type::s32) != (sum_type(kArithmetic) == Type::s32) ||
      !s.problem.is_conv())
    return std::nullopt;
  const Correlation c = in_words(given.windows(), s.arithmetic);
  const MicrokernelSet& set = outer_products_of(s);
  if (c.channels < std::max<int64_t>(set.lanes, 4) ||
      c.features < (given.is_filter_gradient() ? std::max<int64_t>(set.lanes, 4) : 4))
    return std::nullopt;
  std::vector<Knob> knobs;
  int64_t most_tiles = c.axes[kImage].out;
  for (const std::string_view name : {"z", "y", "x"}) {
    const Axis& axis = c.axes[knobs.size() + 1];
    const Transform* largest = find_transform(s, axis, INT64_MAX);
    if (largest == nullptr) return std::nullopt;
    knobs.push_back(
        {.name = name, .values = tile_sizes(s, axis), .accepted = {1, largest->outputs + 1}, .decides_format = true});
    most_tiles *= tiles_along(axis, std::min<int64_t>(2, knobs.back().values.back()));
  }
  const int64_t columns = given.is_filter_gradient() ? c.channels : c.features, vectors = ceil_div(columns, set.lanes);
  const int64_t best_width = set.max_mr(4) >= 6 ? 4 : 2;
  std::vector<int64_t> widths{std::min(vectors, best_width)};
  if (vectors >= 3 && (vectors % best_width != 0 || most_tiles <= 64)) widths.push_back(3);
  const bool pairable =
      can_pair(s) && !given.is_filter_gradient() && c.channels >= 32 && c.channels <= kLongestPairedSum && vectors > 1;
  if (pairable) widths.push_back(2);
  knobs.push_back({.name = "width",
                   .values = widths,
                   .accepted = {1, std::min(vectors, std::max<int64_t>(best_width, 3)) + 1},
                   .decides_format = true});
  if (given.is_filter_gradient()) {
    knobs.push_back({"tiles", up_to(most_tiles, {48, 96, 192, 400})});
    knobs.push_back({"columns", {columns}});
    knobs.push_back({"input", {1}, kInputNames});
  } else {
    knobs.push_back({"tiles", up_to(most_tiles, {12, 24, 48, 100, 200})});
    knobs.push_back({"columns", up_to(columns, {32, 64, 128})});
    knobs.push_back({"input", {0, 1}, kInputNames});
  }
  knobs.push_back({.name = "paired", .values = {0, pairable ? 1 : 0}, .decides_format = true});
  knobs.push_back(
      {"threads", thread_counts(s.machine, double(c.groups * c.pixels()) * double(c.channels * vectors) * 2)});
  MicrokernelKnobs::append_to(knobs, has_generator(s.machine.isa) && !given.is_filter_gradient());
  return KnobSpace(std::move(knobs));
}

std::optional<double> forward_cost(const Setting& s, const Correlation& c, const Shape& shape, const Config& config,
                                   bool cold) {
  const WinogradBlocking blocking(s, c, shape.tiles, config);
  const MicrokernelSet& set = blocking.set;
  const auto tiles = double(shape.tiles), channels = double(c.channels) / double(elements_per_word(s.arithmetic)),
             lanes = double(set.lanes), groups = double(c.groups);
  const auto features = double(round_up(c.features, set.lanes)), blocks = double(blocking.tile_blocks),
             chunks = double(blocking.chunks);
  const double inputs = shape.points * tiles * channels * 4, products = shape.points * tiles * features * 4;
  const double filters = shape.points * channels * features * 4;
  constexpr double kMostShared = 32 << 20;
  if (blocking.shared && (groups * inputs > kMostShared || blocking.chunks == 1)) return std::nullopt;

  const double footprint = (inputs + products / chunks) / blocks + std::min(filters, 2.0 * double(s.machine.l2)) * 0.16;
  const double each_byte = reread(s.machine, footprint),
               shared_byte = blocking.shared ? kFromL3 * 3 * (groups * inputs > 8e6 ? 2 : 1) : each_byte;
  double multiplying =
      shape.points * (channels * product_cost(s.arithmetic) + (blocking.paired ? 16 : 5)) *
      matrix_step_cycles(s.machine, set, shape.tiles, c.features, blocking.width, blocking.microkernel.height);
  multiplying +=
      shape.points * chunks * (double(blocking.row_tiles) * 150 + blocks * 70) + inputs * chunks * shared_byte * 0.4;
  multiplying += 0.35 * filters * blocks * reread(s.machine, filters + footprint);
  multiplying +=
      filters * (double(blocking.row_tiles) - blocks) * reread(s.machine, filters / shape.points / chunks * 1.2);
  double reading = shape.input_cycles(s, channels, lanes) + inputs * shared_byte * 5;
  if (blocking.paired) reading += shape.points * tiles * (kBalanceRow + channels / lanes * kBalanceVector);
  const double writing = shape.output_cycles(s, features, lanes, chunks) + products * each_byte * 6;

  double cycles = parallel_cycles(groups * multiplying, blocking.tasks(), blocking.threads);
  if (cold || groups * filters > kMostShared / 2)
    cycles = with_stream(cycles, groups * filters, blocking.threads, c.groups * blocking.column_blocks,
                         blocking.tile_blocks);
  const double transforming = writing + (blocking.shared ? 0 : reading * double(blocking.column_blocks));
  cycles += parallel_cycles(groups * transforming, blocking.tasks(), blocking.threads) - kHandOff;
  cycles += unevenness(groups * (multiplying + transforming), blocking.tasks(), blocking.threads, blocking.row_tiles,
                       blocking.tile_blocks);
  if (blocking.shared)
    cycles += parallel_cycles(groups * reading, std::min(shape.tiles, 4 * blocking.threads), blocking.threads);
  if (s.problem.const_b) return cycles;
  const double packing = channels * features / lanes * (shape.cycles(Stage::filter) + 4 * double(c.taps())) +
                         filters * kCopy * (blocking.paired ? 4 : 2.5);
  return cycles + parallel_cycles(groups * packing, 4 * blocking.threads, blocking.threads);
}

double gradient_cost(const Setting& s, const Correlation& c, const Shape& shape, const Config& config) {
  const MicrokernelSet& set = outer_products_of(s);
  const auto tiles = double(shape.tiles), channels = double(c.channels), features = double(c.features),
             lanes = double(set.lanes);
  const auto rounds = double(ceil_div(shape.tiles, config[kBlockTiles]));
  const double sums = shape.points * channels * features * 4,
               transformed = shape.points * tiles * (channels + features) * 4;
  double work = shape.points * (tiles + 8 * rounds) *
                matrix_step_cycles(s.machine, set, c.features, c.channels, config[kWinogradWidth]) * 1.3;
  work += tiles * (channels * shape.cycles(Stage::input) + features * shape.cycles(Stage::output_transposed)) / lanes;
  work += transformed * kFromL3 * 5 + channels * features / lanes * shape.cycles(Stage::filter_transposed) * 1.4;
  work += rounds > 1 ? sums * rounds * kFromL3 * 1.7 : transformed * std::max(features / 48, 1.0) * kFromL3 * 1.2;
  return double(c.groups) *
         (parallel_cycles(work, 4 * config[kWinogradThreads], config[kWinogradThreads]) + 2 * rounds * kHandOff);
}

std::optional<double> winograd_cost(const Setting& s, const Correlation& given, const Config& config, bool cold) {
  const Correlation& c = given.windows();
  const Shape shape(s, c, config);
  if (!shape.exists || config[kTileZ] * config[kTileY] * config[kTileX] == 1) return std::nullopt;
  // A gradient sums a round's tiles, and then the rounds.
  const int64_t terms = given.is_filter_gradient()
                            ? std::min(shape.tiles, config[kBlockTiles]) + shape.tiles / config[kBlockTiles]
                            : c.channels;
  if (s.arithmetic == Arithmetic::f32 ? !keeps_error_bound(shape.transforms, given.is_filter_gradient(), terms)
                                      : !stays_exact(shape.transforms, s.a_values, s.b_values, c.terms()))
    return std::nullopt;
  // Each kind of micro-kernel has a width that it is never best at.
  const int64_t poor_width = config[kPaired] != 0 ? kMaxWidth : can_pair(s) ? 2 : 0;
  if (!given.is_filter_gradient() && config[kWinogradWidth] == poor_width &&
      c.features > 2 * outer_products_of(s).lanes)
    return std::nullopt;
  if (given.is_filter_gradient()) return gradient_cost(s, c, shape, config);
  return forward_cost(s, c, shape, config, cold);
}

std::unique_ptr<Pass> winograd_build(const Setting& s, const Correlation& given, const Config& config) {
  const Correlation& c = given.windows();
  const Shape shape(s, c, config);
  if (given.is_filter_gradient())
    return make_winograd_gradient_pass(s, c, shape.transforms, config[kWinogradWidth], config[kBlockTiles],
                                       config[kWinogradThreads]);
  return make_winograd_pass(s, c, shape.transforms, {s, c, shape.tiles, config});
}

std::string winograd_format(const Setting& s, const Correlation& given, const Config& config) {
  if (given.is_filter_gradient()) return std::string(kPlainFormat);
  std::string text = "winograd";
  for (const Transform* each : Shape(s, given, config).transforms)
    text += fmt::format(",{}by{}", each->outputs, each->stride);
  return text + fmt::format(",{}{}", config[kWinogradWidth], config[kPaired] != 0 ? ",balanced" : "");
}

void winograd_describe(const Setting& s, const Correlation& given, const Config& config, Description& description) {
  const Shape shape(s, given.windows(), config);
  for (const Transform* each : shape.transforms) description.push_back(each->outputs);
  description.insert(description.end(),
                     {config[kWinogradWidth], config[kPaired], config[kInput], config[kWinogradThreads]});
  if (given.is_filter_gradient()) return description.push_back(config[kBlockTiles]);
  const WinogradBlocking blocking(s, given, shape.tiles, config);
  description.insert(description.end(),
                     {blocking.tile_blocks, blocking.chunks, blocking.column_blocks, blocking.row_tiles});
  if (!blocking.paired) blocking.microkernel.describe(description);
}

double growth(const Setting& s, const Correlation& given, const Config& config) {
  const Shape shape(s, given.windows(), config);
  return shape.exists ? std::sqrt(variance_growth(shape.transforms, given.is_filter_gradient())) : 1;
}

// The lean engine has one more knob: the channels of a block of taps.
constexpr size_t kBlockChannels = kFirstOfProducts + MicrokernelKnobs::kCount;

std::optional<KnobSpace> lean_space(const Setting& s, const Correlation& c) {
  const std::optional<KnobSpace> usual = c.is_filter_gradient() ? std::nullopt : winograd_space<Arithmetic::f32>(s, c);
  if (!usual) return std::nullopt;
  std::vector<Knob> knobs = usual->knobs();
  for (const size_t tile : {kTileZ, kTileY, kTileX}) knobs[tile].decides_format = false;
  std::vector<int64_t>& widths = knobs[kWinogradWidth].values;
  if (widths[0] > 2) widths.push_back(2);  // A narrow panel leaves room in the first-level cache for a longer block.
  knobs[kInput].values = knobs[kPaired].values = {0};
  knobs.push_back({.name = "depth", .values = up_to(c.channels, {16, 32, 64, 128}), .decides_format = true});
  return KnobSpace(std::move(knobs));
}

std::optional<double> lean_cost(const Setting& s, const Correlation& c, const Config& config, bool cold) {
  const Shape shape(s, c, config);
  if (!shape.exists || config[kTileZ] * config[kTileY] * config[kTileX] == 1 ||
      !keeps_error_bound(shape.transforms, false, c.channels))
    return std::nullopt;
  const WinogradBlocking blocking(s, c, shape.tiles, config);
  const Transform::Part& along_x = (*shape.transforms[2])[Stage::filter];
  const auto tiles = double(shape.tiles), channels = double(c.channels), lanes = double(blocking.set.lanes),
             features = double(round_up(c.features, blocking.set.lanes)), blocks = double(blocking.tile_blocks),
             chunks = double(blocking.chunks), panels = double(blocking.panels), row_tiles = double(blocking.row_tiles),
             passes = double(ceil_div(c.channels, config[kBlockChannels]));
  const double inputs = shape.points * tiles * channels * 4, products = shape.points * tiles * features * 4;
  const double taps = double(c.taps()) * channels * features * 4, filters = shape.points * channels * features * 4;
  const double lines = shape.points / double(along_x.outputs),
               line_bytes = (filters / lines + taps / 2) / panels / passes;
  const double each_byte = reread(s.machine, (inputs + products / chunks) / blocks);

  const double each_line = 1.15 * std::max(1.3 * double(along_x.outputs), double(c.taps() + along_x.steps) / 2);
  double work =
      blocks * lines * (channels * features / lanes * each_line * s.machine.vector_cycles + panels * passes * 30);
  work +=
      shape.points * (channels + 7 * passes) *
      matrix_step_cycles(s.machine, blocking.set, shape.tiles, c.features, blocking.width, blocking.microkernel.height);
  work += lines * row_tiles * panels * passes * 50;
  // A line of points that the first-level cache cannot hold beside the taps is written to the second, and read by each
  // row tile.
  work += filters * (8 * blocks + row_tiles) * reread(s.machine, line_bytes);
  work += (inputs * chunks + products * passes) * each_byte + taps * blocks * reread(s.machine, taps) * 0.35;
  work += (shape.input_cycles(s, channels, lanes) + inputs * each_byte * 5) * double(blocking.column_blocks) +
          shape.output_cycles(s, features, lanes, chunks) + products * each_byte * 6;
  work *= double(c.groups);
  double cycles = parallel_cycles(work, blocking.tasks(), blocking.threads) +
                  unevenness(work, blocking.tasks(), blocking.threads, blocking.row_tiles, blocking.tile_blocks);
  if (!s.problem.const_b)
    cycles += parallel_cycles(double(c.groups) * taps * kCopy * 4, c.groups * blocking.panels, blocking.threads);
  if (!cold) return cycles;
  return with_stream(cycles, double(c.groups) * taps, blocking.threads, c.groups * blocking.column_blocks,
                     blocking.tile_blocks);
}

std::unique_ptr<Pass> build_lean(const Setting& s, const Correlation& c, const Config& config) {
  const Shape shape(s, c, config);
  return make_lean_winograd_pass(s, c, shape.transforms, {s, c, shape.tiles, config}, config[kBlockChannels]);
}

std::string lean_format(const Setting& /*setting*/, const Correlation& /*correlation*/, const Config& config) {
  return fmt::format("taps,{}x{}", config[kBlockChannels], config[kWinogradWidth]);
}

void describe_lean(const Setting& s, const Correlation& c, const Config& config, Description& description) {
  winograd_describe(s, c, config, description);
  description.push_back(config[kBlockChannels]);
}

}  // namespace

Algorithm lean_winograd_algorithm() {
  return {.info = {.name = "winograd_lean",
                   .summary = "Winograd's minimal filtering on a filter that is packed at its own size",
                   .version = "1",
                   .notes = kWinograd,
                   .exact = false},
          .space = lean_space,
          .cost = lean_cost,
          .build = build_lean,
          .format = lean_format,
          .describe = describe_lean,
          .error_growth = growth};
}

Algorithm winograd_algorithm() {
  return {.info = {.name = "winograd",
                   .summary = "Winograd's minimal filtering, with a tile size for each axis",
                   .version = "1",
                   .notes = kWinograd,
                   .exact = false},
          .space = winograd_space<Arithmetic::f32>,
          .cost = winograd_cost,
          .build = winograd_build,
          .format = winograd_format,
          .describe = winograd_describe,
          .fast_math_knob = kPaired,
          .error_growth = growth};
}

Algorithm integer_winograd_algorithm() {
  return {{.name = "integer_winograd",
           .summary = "Winograd's minimal filtering in 16-bit integers, which is exact",
           .version = "1",
           .notes = kWinograd},
          2,
          winograd_space<Arithmetic::s16_pairs>,
          winograd_cost,
          winograd_build,
          winograd_format,
          winograd_describe};
}

}  // namespace hone::impl::cpu
