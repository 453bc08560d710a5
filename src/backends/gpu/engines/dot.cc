// The engine `dot`: matrix times vector, and other products with too few outputs to give each work-item its own.
#include "backends/gpu/chunks.h"
#include "backends/gpu/cost.h"
#include "backends/gpu/product.h"

namespace hone::impl::gpu {
namespace {

// A work-group of `items` sums a tile of `rows` by `columns`. `split` is as in product.h.
enum DotKnob { kDotItems, kDotRows, kDotColumns, kDotSplits };

std::optional<KnobSpace> dot_space(const Setting& s) {
  if (std::min(s.sizes.rows, s.sizes.columns) > 8 || s.sizes.terms() < 64 || s.traits.most_items < 32)
    return std::nullopt;
  Sizes spread = s.sizes;
  spread.batches *= s.traits.is_cpu ? 1 : 64;
  return KnobSpace({{"items", within(std::min(s.sizes.terms() / 2, s.traits.most_items / 2 + 1), {32, 64, 128, 256})},
                    {"rows", within(s.sizes.rows, {1, 2, 4})},
                    {"columns", within(s.sizes.columns, {1, 2, 4})},
                    {"split", split_counts(s.traits, spread)}});
}

std::optional<Cost> dot_cost(const Setting& s, const Config& config) {
  const int64_t items = config[kDotItems], rows = config[kDotRows], columns = config[kDotColumns];
  const std::optional<Cost> join = joining(s, s.sizes, config[kDotSplits]);
  if (!join || rows * columns * items * 8 > s.traits.local_bytes) return std::nullopt;
  const double terms = double(s.sizes.terms()) / double(items * config[kDotSplits]);
  const auto step =
      double(rows * (s.access.a_along_sum ? 8 : 32) +
             columns * (s.access.b_along_sum || s.access.b_packed == Access::once ? 8 : 32) + rows * columns);
  const double groups = double(ceil_div(s.sizes.rows, rows) * ceil_div(s.sizes.columns, columns)) *
                        double(s.sizes.batches * config[kDotSplits]);
  return *join +
         computing(s.traits, groups * double(items), terms * step + double(rows * columns) * 16 + 60, terms / 4 + 1);
}

void dot_write(const Setting& s, const Config& config, Recipe& recipe) {
  Nest nest = s.product;
  if (s.access.b_packed == Access::once && !s.access.b_along_sum) recipe.pack_b(nest, 0);
  const auto chunk = [&](const Operand& operand) {
    return chunk_length(s.problem, nest, operand, nest.tap + nest.channel, s.sizes.terms());
  };
  const int64_t a_chunk = chunk(nest.a), b_chunk = chunk(*nest.b);
  // The loop is unrolled until a work-item has about four loads of each row or column under way.
  const int64_t depth = std::max<int64_t>(1, 4 * std::min(a_chunk, b_chunk) / std::max(a_chunk, b_chunk));
  recipe.add("gemm", nest,
             {kernel_source("dot.cl"), config[kDotRows], config[kDotColumns], 1, depth, config[kDotItems],
              config[kDotSplits], chunk_macros(a_chunk, b_chunk)});
}

}  // namespace

Algorithm dot_algorithm() {
  return {{"dot", "a work-group for each few sums, for few rows or few columns", "1"}, dot_space, dot_cost, dot_write};
}

}  // namespace hone::impl::gpu
