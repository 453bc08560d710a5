// The engine `im2col`: the windows are written out as a matrix, with a row for each pixel of y.
//
// A forward pass and a filter gradient fill it from x (im2col) and multiply. A data gradient multiplies into it, and
// then adds the windows back onto x (col2im).
#include "backends/gpu/cost.h"
#include "backends/gpu/product.h"

namespace hone::impl::gpu {
namespace {

// A row is in the filter's own order, so that the filter is a matrix as it stands.
Loops matrix_loops(const Problem& p) { return kPixelLoops + Loops{kGroup} + window_loops(p); }

bool is_dgrad(const Setting& s) { return s.problem.conv.dir == Direction::dgrad; }

Sizes product_sizes(const Setting& s) {
  const ConvShape& c = s.problem.conv;
  const int64_t pixels = c.n * volume(c.out()), window = volume(c.filter) * c.c / c.groups, features = c.k / c.groups;
  if (is_dgrad(s)) return {c.groups, pixels, window, 1, features};
  return s.problem.is_wgrad() ? s.sizes : Sizes{c.groups, pixels, features, 1, window};
}

Access product_access(const Setting& s) {
  Access access = s.access;
  access.padded = false;
  access.a_along_sum = is_dgrad(s) ? access.a_along_sum : !s.problem.is_wgrad();
  access.b_adjacent = access.b_adjacent || is_dgrad(s);
  return access;
}

std::optional<KnobSpace> im2col_space(const Setting& s) {
  // Padding is written as 0, which a zero point would give a value.
  if (!s.problem.is_conv() || (!is_dgrad(s) && s.product.a.zero != 0)) return std::nullopt;
  const ConvShape& c = s.problem.conv;
  if (volume(c.filter) == 1 && volume(c.stride) == 1 && c.in == c.out() && c.layout == Layout::nhwc)
    return std::nullopt;
  return KnobSpace(product_knobs(s, product_sizes(s), product_access(s)));
}

std::optional<Cost> im2col_cost(const Setting& s, const Config& config) {
  const ConvShape& c = s.problem.conv;
  const std::optional<Cost> product = product_cost(s, product_sizes(s), product_access(s), config);
  if (!product) return std::nullopt;
  const double bytes = double(c.n * volume(c.out())) * double(volume(c.filter) * c.c) *
                       double(bytes_of(is_dgrad(s) ? sum_type(s.problem) : s.product.a.type, 1));
  return *product + moving(s.traits, bytes * (c.layout == Layout::nhwc && c.c / c.groups >= 8 ? 2 : 4), bytes);
}

// Makes the loops of a window one loop, `kChannel`, in a product whose filter is `filter`.
void join_window(const Problem& p, Nest& product, Operand& filter, Operand& matrix) {
  product.extents[kChannel] = product.count(window_loops(p));
  for (const Loop loop : kTapLoops) product.extents[loop] = 1;
  filter.at.steps[kChannel] = matrix.at.steps[kChannel] = 1;
}

void write_with_im2col(const Setting& s, const Config& config, Recipe& recipe) {
  Nest im2col = s.product, product = s.product;
  im2col.b.reset();
  im2col.final = false;
  im2col.row = kPixelLoops + kTapLoops;
  im2col.column = {kChannel};
  im2col.tap = im2col.channel = {};
  product.a = im2col.d = recipe.scratch(im2col.a.type, im2col, matrix_loops(s.problem));
  recipe.add_sum("im2col", im2col);
  join_window(s.problem, product, s.problem.is_wgrad() ? product.d : *product.b, product.a);
  add_product(recipe, product, config);
}

void write_with_col2im(const Setting& s, const Config& config, Recipe& recipe) {
  Nest product = s.product, col2im = s.product;
  std::ranges::copy(s.problem.conv.out(), &product.extents[kZ]);
  const Tensor dy = tensor_of(s.problem, uid::a);
  product.a.bounds.clear();
  product.a.at.origin = 0;
  for (int i = 0; i < kAxes; ++i) product.a.at.steps[kZ + i] = dy.dims[Tensor::kSpatial + i].stride;
  product.d = col2im.a = recipe.scratch(sum_type(s.problem), product, matrix_loops(s.problem));
  product.final = false;
  std::array<Dim, kAxes> axes;
  for (int i = 0; i < kAxes; ++i) axes[i] = {product.extents[kZ + i], std::exchange(col2im.a.at.steps[kZ + i], 0)};
  join_window(s.problem, product, *product.b, product.d);
  add_product(recipe, product, config);

  add_windows(col2im.a, s.problem.conv, axes);
  col2im.b.reset();
  col2im.channel = {};
  col2im.drop_idle_bounds();
  recipe.add_sum("col2im", col2im);
}

void im2col_write(const Setting& s, const Config& config, Recipe& recipe) {
  is_dgrad(s) ? write_with_col2im(s, config, recipe) : write_with_im2col(s, config, recipe);
}

}  // namespace

Algorithm im2col_algorithm() {
  return {.info = {"im2col", "the pipeline of im2col, a matrix product and col2im", "1"},
          .space = im2col_space,
          .cost = im2col_cost,
          .write = im2col_write,
          .hungry = true};
}

}  // namespace hone::impl::gpu
