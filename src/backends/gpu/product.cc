#include "backends/gpu/product.h"

#include <bit>
#include <numeric>

#include "backends/gpu/chunks.h"
#include "backends/gpu/cost.h"
#include "backends/gpu/macros.h"

namespace hone::impl::gpu {
namespace {

constexpr std::array<std::string_view, 2> kSumNames{"f32", "f16"};
// An f16 has 11 bits, so a sum of many more terms of one sign would no longer grow by each.
constexpr int64_t kLongestSumInHalves = 1024;

// With local memory, a work-group's items stand in a rectangle, as square as the columns permit. Without, it is 1 by 1.
struct Tile {
  Tile(const Sizes& sizes, const Config& config) : item_columns(config[kWidth] * config[kVectors]) {
    if (config[kItems] > 0) {
      const auto needed = int64_t(std::bit_ceil(uint64_t(ceil_div(sizes.columns, item_columns))));
      const auto rows_needed = int64_t(std::bit_ceil(uint64_t(ceil_div(sizes.rows, config[kRows]))));
      across = std::min(needed, std::max<int64_t>(config[kItems] > 64 ? 16 : 8, config[kItems] / rows_needed));
      across = std::min(across, config[kItems]);
      down = config[kItems] / across;
    }
    rows = down * config[kRows];
    columns = across * item_columns;
  }

  int64_t item_columns, across = 1, down = 1, rows, columns;
};

int64_t sum_bytes(const Problem& problem, const Config& config) {
  return bytes_of(config[kHalves] != 0 ? Type::f16 : sum_type(problem), 1);
}

// Whether a work-item's sums take 48 registers or more.
bool is_large(const Problem& problem, const Config& config, const Tile& tile) {
  return config[kRows] * tile.item_columns * sum_bytes(problem, config) >= 192;
}

// Of one of block.cl's buffers.
int64_t buffer_bytes(const Problem& problem, const Config& config, const Tile& tile) {
  return (tile.rows + tile.columns + 8) * config[kDepth] * sum_bytes(problem, config);
}

// The cycles for one term of one work-item's sums.
double cpu_step(const Traits& traits, const Access& access, const Config& config, bool b_adjacent) {
  const auto rows = double(config[kRows]),
             vectors = double(config[kVectors] * ceil_div(config[kWidth], traits.native_width));
  const double registers = traits.native_width == 8 ? 16 : 32, loads = rows * (access.padded ? 1.5 : 1) + 2 * vectors;
  double cycles = std::max({rows * vectors / 2, loads / 2, 4.0}) + 0.2 * loads + 1 / double(config[kDepth]);
  if ((rows + 1) * vectors + 1 > registers) cycles *= 2;
  if (!b_adjacent) cycles += double(config[kWidth] * config[kVectors]);
  if (config[kPackB] == 0 && access.b_packed != Access::never) cycles += vectors * 0.7;
  if (config[kHalves] != 0) cycles *= 2;  // Most processors convert to f32 and back for each operation.
  return config[kItems] > 0 ? 4 * cycles + 20 : cycles;
}

double gpu_step(const Traits& traits, const Access& access, const Config& config, const Tile& tile, bool b_adjacent) {
  constexpr double kGlobalLoad = 8;
  const auto rows = double(config[kRows]), columns = double(tile.item_columns), depth = double(config[kDepth]);
  const double b_loads = columns / double(std::min<int64_t>(config[kWidth], 4));
  // One instruction works on a pair of f16.
  const double products = rows * columns / (config[kHalves] != 0 && config[kWidth] > 1 ? 2 : 1);
  if (config[kItems] > 0) {
    const double fetched = double(tile.rows + tile.columns) / double(config[kItems]);
    return products + (traits.fast_local ? 3 : kGlobalLoad) * (std::ceil(rows / 4) + b_loads) +
           fetched * ((access.padded ? 12 : 8) + (traits.fast_local ? 0 : kGlobalLoad)) + 20 / depth;
  }
  const double a_loads = rows * (access.a_along_sum ? 1 / depth : 1);
  return products + (access.padded ? rows : 0) + kGlobalLoad * (a_loads + (b_adjacent ? b_loads : 3 * columns)) +
         3 / depth;
}

// Left to itself, a compiler gives a large tile just too many registers for 512 work-items to run at once. Each then
// has 128, which suffice for a few chunks, and for the few positions that show whether A's lie inside its bounds.
std::string occupancy_macros(const Nest& nest, int64_t items, int64_t a_chunks, int64_t b_chunks) {
  constexpr int64_t kItemsAtOnce = 512, kFew = 4;
  int64_t positions = 0;
  for (const Bound& bound : nest.a.bounds) positions += a_chunks * (bound.divisor == 1 ? 1 : 2);
  return std::max(a_chunks + b_chunks, positions) <= kFew ? define("GROUPS_AT_ONCE", kItemsAtOnce / items) : "";
}

Method with_local_memory(const Recipe& recipe, const Nest& nest, const Config& config, const Tile& tile) {
  const Problem& p = recipe.problem();
  const Sizes sizes = sizes_of(nest);
  const int64_t depth = config[kDepth], items = config[kItems];
  const auto chunk = [&](const Operand& operand, const Loops& places, int64_t count) {
    return along_sum(nest, operand) ? chunk_length(p, nest, operand, nest.tap + nest.channel, depth)
                                    : chunk_length(p, nest, operand, places, count);
  };
  const int64_t a_chunk = chunk(nest.a, nest.row, std::gcd(tile.rows, sizes.rows)),
                b_chunk = chunk(*nest.b, nest.column, tile.columns);
  const int buffers = 2 * buffer_bytes(p, config, tile) <= recipe.traits().local_bytes ? 2 : 1;
  std::string macros = define("ACROSS", tile.across) + define("BUFFERS", buffers) + chunk_macros(a_chunk, b_chunk);
  if (is_large(p, config, tile)) {
    macros += occupancy_macros(nest, items, ceil_div(tile.rows * depth / a_chunk, items),
                               ceil_div(tile.columns * depth / b_chunk, items));
  }
  return {kernel_source("block.cl"), tile.rows, tile.columns, config[kWidth], depth, items, config[kSplits], macros};
}

Method in_registers(const Recipe& recipe, const Nest& nest, const Config& config, const Tile& tile) {
  // A CPU does best to broadcast each element straight from memory.
  const auto chunk = [&](const Operand& operand) {
    return recipe.traits().is_cpu ? 1 : chunk_length(recipe.problem(), nest, operand, nest.channel, config[kDepth]);
  };
  const int64_t a_chunk = chunk(nest.a), b_chunk = chunk(*nest.b);
  return {kernel_source("tile.cl"),
          tile.rows,
          tile.columns,
          config[kWidth],
          config[kDepth] / std::max(a_chunk, b_chunk),
          0,
          config[kSplits],
          chunk_macros(a_chunk, b_chunk)};
}

}  // namespace

std::vector<Knob> product_knobs(const Setting& s, const Sizes& sizes, const Access& access) {
  std::vector<int64_t> items{0, 64, 128, 256}, packed{access.b_packed == Access::once ? 1 : 0};
  std::erase_if(items, [&](int64_t count) { return count > s.traits.most_items; });
  if (access.b_packed == Access::each_run) packed.push_back(1);
  // Mali and Adreno load and compute in vectors of four to eight; NVIDIA and AMD only load in them.
  std::vector<int64_t> widths{1, 2, 4, 8, 16};
  if (!s.traits.is_cpu) widths.pop_back();
  const Problem& p = s.problem;
  const bool halves = s.traits.halves && p.acc == Type::f16 && p.type_a == Type::f16 && p.type_b == Type::f16;
  return {{"items", items},
          {"rows", within(sizes.rows, {1, 2, 4, 6, 8})},
          {"width", within(sizes.columns, widths)},
          {"vectors", within(sizes.columns, {1, 2, 3, 4})},
          {"depth", {1, 4, 8, 16}},
          {"split", split_counts(s.traits, sizes)},
          {"b", packed, kPackNames},
          {"sums", {0, halves ? 1 : 0}, kSumNames, Knob::unless_first}};
}

std::optional<Cost> product_cost(const Setting& s, const Sizes& sizes, const Access& access, const Config& config) {
  const bool local = config[kItems] > 0, packed = config[kPackB] != 0;
  if (local != (config[kDepth] >= 8) || (config[kDepth] == 4 && sizes.channels < 4)) return std::nullopt;
  // Only a packed B has room for a last vector to hang over the edge.
  if (!packed && sizes.columns % config[kWidth] != 0 && access.b_packed != Access::never) return std::nullopt;
  if ((config[kVectors] - 1) * config[kWidth] >= sizes.columns) return std::nullopt;
  const Tile tile(sizes, config);
  if (config[kHalves] != 0 && run_length(sizes, config[kSplits]) > kLongestSumInHalves) return std::nullopt;
  const int64_t word = sum_bytes(s.problem, config), depth = config[kDepth];
  // A GPU's work-item has about 128 registers to spare, for its sums and for what it has fetched.
  const int64_t fetched = local ? (tile.rows + tile.columns) * depth / config[kItems] : tile.item_columns * depth;
  if (!s.traits.is_cpu && (config[kRows] * tile.item_columns * word > 256 || fetched * word > 128)) return std::nullopt;
  if (local && buffer_bytes(s.problem, config, tile) > s.traits.local_bytes) return std::nullopt;
  std::optional<Cost> cost = joining(s, sizes, config[kSplits]);
  if (!cost) return std::nullopt;

  const bool b_adjacent = packed || access.b_adjacent;
  // A large tile has registers to fetch four whole chunks, or two if it must also keep to bounds and to a place in the
  // batch.
  const int64_t most_fetched = access.padded && sizes.batches * config[kSplits] > 1 ? 32 : 64;
  const double crowding = local && fetched * word > most_fetched && is_large(s.problem, config, tile) ? 1.15 : 1;
  const double step = s.traits.is_cpu ? cpu_step(s.traits, access, config, b_adjacent)
                                      : crowding * gpu_step(s.traits, access, config, tile, b_adjacent);
  const double terms = double(sizes.terms()) / double(config[kSplits]),
               taps = double(sizes.taps) / double(config[kSplits]);
  const auto rows = double(config[kRows]), sums = rows * double(s.traits.is_cpu ? config[kVectors] : tile.item_columns);
  const double busy = terms * step + (local ? 0 : taps * rows * (access.padded ? 8 : 1)) + 6 * sums + 40;
  const double items = double(ceil_div(sizes.rows, tile.rows) * ceil_div(sizes.columns, tile.columns)) *
                       double(tile.across * tile.down * sizes.batches * config[kSplits]);
  // Without fast local memory, a work-item waits for its reads of that as it does for those of global memory.
  const double waits = terms / double(depth) + (local && !s.traits.fast_local ? terms / 4 : 0);
  cost = *cost + computing(s.traits, items, busy, waits);
  if (!packed || access.b_packed != Access::each_run) return cost;
  const double bytes = double(sizes.batches * sizes.terms()) * double(round_up(sizes.columns, tile.columns)) *
                       double(std::max(bytes_of(s.problem.type_a, 1), bytes_of(s.problem.type_b, 1)));
  return *cost + moving(s.traits, bytes * (access.b_adjacent ? 2 : 6), bytes);
}

int64_t panel_of(const Sizes& sizes, const Config& config) { return Tile(sizes, config).columns; }

void add_product(Recipe& recipe, Nest nest, const Config& config) {
  const Tile tile(sizes_of(nest), config);
  if (config[kPackB] != 0) recipe.pack_b(nest, tile.columns);
  nest.sums_in_halves = config[kHalves] != 0;
  recipe.add("gemm", nest, (config[kItems] > 0 ? with_local_memory : in_registers)(recipe, nest, config, tile));
}

}  // namespace hone::impl::gpu
