// The engine `tensor`: the whole problem as one product on tensor cores, from compute capability 8.0 on.
//
// It serves every direction and layout, with mma.sync and cp.async. It copies 16 bytes at a time where they lie along
// the sum, and for 16-bit types also where they lie across it. Any other operand is gathered element by element, which
// is slow.
#include "backends/cuda/own_engines.h"
#include "backends/gpu/chunks.h"
#include "backends/gpu/cost.h"
#include "backends/gpu/macros.h"
#include "backends/gpu/product.h"

namespace hone::impl::cuda {
namespace {

using namespace gpu;  // NOLINT(google-build-using-namespace): this is one more of its engines.

// A block is `down` by `across` warps, each of which sums `warp_rows` by `warp_columns`. A step takes `line` bytes of
// the sum, and `stages` steps are buffered. `split` and `b` are as in gpu/product.h.
enum TensorKnob { kWarpRows, kWarpColumns, kDown, kAcross, kLine, kStages, kRuns, kPacked };

constexpr int64_t kChunkBytes = 16;

int64_t element_bytes(const Setting& s) { return bytes_of(s.problem.type_a, 1); }

// As tensor.cu names them.
enum Chunks { kGathered, kOfTerms, kOfLines };

// Tensor cores transpose only elements of 16 bits.
Chunks chunks_of(const Problem& problem, const Nest& nest, const Operand& x, const Loops& lines) {
  const int64_t chunk = kChunkBytes / bytes_of(x.type, 1);
  if (chunk_length(problem, nest, x, nest.tap + nest.channel, chunk) == chunk) return kOfTerms;
  return bits(x.type) == 16 && chunk_length(problem, nest, x, lines, chunk) == chunk ? kOfLines : kGathered;
}

int64_t shared_bytes(const Config& config) {
  return config[kStages] * (config[kWarpRows] * config[kDown] + config[kWarpColumns] * config[kAcross]) * config[kLine];
}

std::optional<KnobSpace> space(const Setting& s) {
  const Problem& p = s.problem;
  const bool floats =
      p.type_a == p.type_b && (p.type_a == Type::f16 || p.type_a == Type::bf16 || p.type_a == Type::tf32);
  const bool bytes = p.acc == Type::s32 && p.zero_a == 0 && p.zero_b == 0;
  if (s.traits.capability < 80 || (!floats && !bytes) || (floats && p.acc == Type::f64)) return std::nullopt;
  // Packing helps only if it makes the chunks whole.
  const bool packable = chunks_of(p, s.product, *s.product.b, s.product.column) != kOfTerms &&
                        s.sizes.terms() * element_bytes(s) % kChunkBytes == 0;
  return KnobSpace({{"warp_rows", within(s.sizes.rows, {16, 32, 64})},
                    {"warp_columns", within(s.sizes.columns, {32, 64})},
                    {"down", within(ceil_div(s.sizes.rows, 16), {1, 2, 4})},
                    {"across", within(ceil_div(s.sizes.columns, 32), {1, 2, 4})},
                    {"line", within(s.sizes.terms() * element_bytes(s), {64, 128})},
                    {"stages", {2, 3, 4}},
                    {"split", split_counts(s.traits, s.sizes)},
                    {"b", {packable && s.access.b_packed == Access::once ? 1 : 0, packable ? 1 : 0}, kPackNames}});
}

std::optional<Cost> cost(const Setting& s, const Config& config) {
  const Sizes& sizes = s.sizes;
  const int64_t warps = config[kDown] * config[kAcross], rows = config[kWarpRows] * config[kDown],
                columns = config[kWarpColumns] * config[kAcross];
  std::optional<Cost> total = joining(s, sizes, config[kRuns]);
  if (!total || warps > 8 || shared_bytes(config) > s.traits.launch_bytes) return std::nullopt;
  const bool a_whole = chunks_of(s.problem, s.product, s.product.a, s.product.row) != kGathered;
  const bool b_whole =
      config[kPacked] != 0 || chunks_of(s.problem, s.product, *s.product.b, s.product.column) != kGathered;
  // The places of what a lane fetches stay in registers, beside its sums and its fragments.
  const int64_t chunk = kChunkBytes / element_bytes(s);
  const int64_t fetches =
      (rows * (a_whole ? 1 : chunk) + columns * (b_whole ? 1 : chunk)) * config[kLine] / kChunkBytes;
  const int64_t held = config[kWarpRows] * config[kWarpColumns] / 32 + (config[kWarpRows] + config[kWarpColumns]) / 2;
  if (held + (a_whole && b_whole ? 4 : 3) * fetches / (32 * warps) > 228) return std::nullopt;

  // In cycles of one multiprocessor, for a block's step: its tensor cores, its shared memory and its fetches.
  const double slices = double(config[kLine]) / 32, tiles = double(config[kWarpRows] * config[kWarpColumns]) / 128;
  const double multiplying = slices * tiles * double(warps) * 1.6;
  const double loading = slices * double(warps * (config[kWarpRows] + config[kWarpColumns])) / 4;
  const double fetching = double(fetches) * 0.45;
  const double step = std::max({multiplying, loading, fetching}) + 0.2 * (loading + fetching);
  const auto steps = double(ceil_div(ceil_div(sizes.terms(), config[kRuns]) * element_bytes(s), config[kLine]));
  const double blocks =
      double(ceil_div(sizes.rows, rows) * ceil_div(sizes.columns, columns)) * double(sizes.batches * config[kRuns]);
  if (blocks >= kNarrowReach) return std::nullopt;
  const int64_t with_room = s.traits.launch_bytes / shared_bytes(config);
  const double resident = std::clamp(double(with_room), 1.0, 2048.0 / double(warps * (held + 40)));
  const double waves = std::ceil(blocks / double(s.traits.units)), ending = double(rows * columns) / 8;
  const double alone = steps * (slices * tiles * 8 + 600 / double(a_whole && b_whole ? config[kStages] - 1 : 1)) + 1500;
  const double cycles = std::hypot(waves * (steps * step + ending), std::ceil(waves / resident) * alone);
  return *total + over_all_tensors(s, cycles) + packing_columns(s, config[kPacked] != 0);
}

void write(const Setting& s, const Config& config, Recipe& recipe) {
  Nest nest = s.product;
  if (config[kPacked] != 0) recipe.pack_b(nest, 0);
  const bool integers = s.problem.acc == Type::s32;
  const int64_t bytes = element_bytes(s);
  const auto chunks = [&](const Operand& x, const Loops& lines) {
    return std::array{"kGathered", "kOfTerms", "kOfLines"}[chunks_of(s.problem, nest, x, lines)];
  };
  const std::string macros = define("MMA_SHAPE", fmt::format("\"m16n8k{}\"", 32 / bytes)) +
                             define("MMA_TYPES", fmt::format("\"{0}.{1}.{2}.{0}\"", integers ? "s32" : "f32",
                                                             name(nest.a.type), name(nest.b->type))) +
                             define("MMA_SUM", integers ? "\"+r\"" : "\"+f\"") +
                             define("BITS", bytes == 1   ? "uchar"
                                            : bytes == 2 ? "ushort"
                                                         : "uint") +
                             define("WARP_ROWS", config[kWarpRows]) + define("WARP_COLUMNS", config[kWarpColumns]) +
                             define("STAGES", config[kStages]) + define("A_CHUNKS", chunks(nest.a, nest.row)) +
                             define("B_CHUNKS", chunks(*nest.b, nest.column));
  recipe.add("gemm", nest,
             {.kernel = kernel_source("tensor.cu"),
              .rows = config[kWarpRows] * config[kDown],
              .columns = config[kWarpColumns] * config[kAcross],
              .width = 8,
              .depth = config[kLine] / bytes,
              .items = 32 * config[kDown] * config[kAcross],
              .splits = config[kRuns],
              .macros = macros,
              .shared_bytes = shared_bytes(config),
              .groups = Method::kForEachTile});
}

}  // namespace

gpu::Algorithm tensor_algorithm() {
  return {{"tensor", "products and convolutions on tensor cores, with mma.sync and cp.async", "1", kTensorCore},
          space,
          cost,
          write};
}

}  // namespace hone::impl::cuda
