// The engine `winograd`: F(2x2, 3x3) and F(4x4, 3x3), forward and for the data gradient.
//
// Tiles are transformed, multiplied point by point, and transformed back. That goes in rounds of some tiles each, so
// that the workspace stays small.
#include "backends/gpu/cost.h"
#include "backends/gpu/product.h"

namespace hone::impl::gpu {
namespace {

// Beside the knobs of product.h, `tile` is the outputs along each axis, and `rounds` the parts in which the tiles go.
enum WinogradKnob { kTileSize = kProductKnobs, kRounds };

constexpr Access kPointAccess{};

int64_t tiles_of(const Setting& s, int64_t size) {
  const auto& extents = s.product.extents;
  return extents[kImage] * ceil_div(extents[kY], size) * ceil_div(extents[kX], size);
}

Sizes point_sizes(const Setting& s, int64_t size, int64_t rounds) {
  return {(size + 2) * (size + 2) * s.sizes.batches, ceil_div(tiles_of(s, size), rounds), s.sizes.columns, 1,
          s.sizes.channels};
}

std::optional<KnobSpace> winograd_space(const Setting& s) {
  const ConvShape& c = s.problem.conv;
  if (!s.problem.is_conv() || s.problem.is_wgrad() || sum_type(s.problem) != Type::f32) return std::nullopt;
  if (c.rank != 2 || c.filter != Spatial{1, 3, 3} || volume(c.stride) != 1 || volume(c.dilation) != 1)
    return std::nullopt;
  if (std::min(s.sizes.channels, s.sizes.columns) < 8) return std::nullopt;
  std::vector<Knob> knobs = product_knobs(s, point_sizes(s, 2, 1), kPointAccess);
  knobs[kSplits].values = {1};
  knobs[kHalves].values = {0};
  // Up to this length, the larger tile keeps the error bound with the worst filter, and with room to spare.
  knobs.push_back({"tile", {2, s.sizes.channels <= 1024 ? 4 : 2}});
  knobs.push_back({"rounds", within(tiles_of(s, 2) / 8, {1, 2, 3, 6, 16})});
  return KnobSpace(std::move(knobs));
}

std::optional<Cost> winograd_cost(const Setting& s, const Config& config) {
  const Sizes sizes = point_sizes(s, config[kTileSize], config[kRounds]);
  const std::optional<Cost> product = product_cost(s, sizes, kPointAccess, config);
  if (!product || sizes.rows * (config[kRounds] - 1) >= tiles_of(s, config[kTileSize])) return std::nullopt;
  const double spread = 4 * double(sizes.batches * sizes.rows) * double(sizes.channels + sizes.columns);
  const double filters =
      4 * double(sizes.batches * sizes.channels) * double(round_up(sizes.columns, panel_of(sizes, config)));
  const Cost transform = moving(s.traits, spread * (s.problem.conv.layout == Layout::nhwc ? 0.8 : 3));
  const double round = std::hypot(product->seconds, moving(s.traits, filters).seconds) + 2 * transform.seconds;
  const Cost total{round * double(config[kRounds]), spread};
  return s.problem.const_b ? total : total + moving(s.traits, 3 * filters, filters);
}

// The tensor that `plain` reads or writes pixel by pixel, as tiles. Cell 0 lies `shifts` from a tile's first output.
// With `taps`, each cell is the first of a window.
Operand tiled(const Setting& s, Operand plain, const Nest& nest, int64_t size, std::array<int64_t, 2> shifts,
              Loop first_cell, bool taps = false) {
  const Tensor tensor = tensor_of(s.problem, plain.slot.uid);
  plain.bounds.clear();
  plain.at.origin = 0;
  for (int i = 0; i < 2; ++i) {
    plain.at.steps[kY + i] = plain.at.steps[kTapY + i] = 0;
    Affine position{.origin = shifts[i]};
    position.steps[kY + i] = size;
    position.steps[first_cell + i] = 1;
    position.steps[kTapY + i] = taps ? 1 : 0;
    const Dim& dim = tensor.dims[Tensor::kSpatial + 1 + i];
    plain.bound(position, dim.extent, dim.stride);
  }
  // The last round may run past the last tile.
  const int64_t tiles = nest.count(nest.row);
  if (tiles % *nest.rows_at_once != 0) plain.bound(nest.dense(nest.row), tiles, 0);
  plain.rows_a_round = *nest.rows_at_once;
  return plain;
}

void winograd_write(const Setting& s, const Config& config, Recipe& recipe) {
  const ConvShape& c = s.problem.conv;
  const bool forward = c.dir == Direction::fprop;
  const int64_t size = config[kTileSize];
  const Bilinear matrices = toom_cook(int(size), 3);
  const Loops points{kPointY, kPointX};
  Nest all = s.product;
  for (int i = 0; i < 2; ++i) {
    all.extents[kY + i] = ceil_div(all.extents[kY + i], size);
    all.extents[kCellY + i] = size;
    all.extents[kPointY + i] = size + 2;
    if (forward != c.flip) continue;
    all.b->at.origin += 2 * all.b->at.steps[kTapY + i];  // The filter is read in reverse.
    all.b->at.steps[kTapY + i] *= -1;
  }
  const Sizes sizes = point_sizes(s, size, config[kRounds]);
  all.rows_at_once = sizes.rows;

  // In the workspace, a round's tiles are the only ones.
  const auto spread = [&](const Loops& columns) {
    Nest round = all;
    round.extents[kX] = sizes.rows;
    Operand operand = recipe.scratch(Type::f32, round, points + all.batch + Loops{kX} + columns);
    operand.at.add(all.dense(all.row), std::exchange(operand.at.steps[kX], 0));
    return operand;
  };
  Nest input = all, product = all, output = all;
  input.final = product.final = false;
  input.column = all.channel;
  input.tap = input.cell_tap = output.tap = points;
  input.channel = output.channel = product.tap = {};
  input.b.reset();
  output.b.reset();
  const std::array<int64_t, 2> shifts{forward ? -c.pad[1] : c.pad[1] - 2, forward ? -c.pad[2] : c.pad[2] - 2};
  input.a = tiled(s, all.a, all, size, shifts, kPointY);
  input.d = product.a = spread(all.channel);
  product.batch = points + all.batch;
  product.d = output.a = spread(all.column);
  output.cell_tap = {kCellY, kCellX};
  output.d = tiled(s, all.d, all, size, {0, 0}, kCellY);

  recipe.pack_b(product, panel_of(sizes, config), &all, &matrices.filter);
  Nest direct = all;
  direct.tap = output.cell_tap + kTapLoops;
  direct.a = tiled(s, all.a, all, size, shifts, kCellY, true);
  direct.b->slot = recipe.given_b();
  output.direct = std::make_shared<Nest>(std::move(direct));
  recipe.begin_rounds();
  recipe.add_transform("winograd_input", input, matrices.input);
  add_product(recipe, product, config);
  recipe.add_transform("winograd_output", output, matrices.output);
  recipe.end_rounds(config[kRounds]);
}

}  // namespace

Algorithm winograd_algorithm() {
  return {{.name = "winograd",
           .summary = "Winograd's minimal filtering for 3x3 filters",
           .version = "1",
           .notes = kWinograd,
           .exact = false},
          winograd_space,
          winograd_cost,
          winograd_write};
}

}  // namespace hone::impl::gpu
