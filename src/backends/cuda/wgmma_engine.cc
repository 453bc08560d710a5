// The engine `wgmma`: the whole problem as one product on Hopper's tensor cores, which its copy engine feeds.
//
// The copy engine sets its limits, beyond which `tensor` serves. D's channels must be adjacent and fill whole chunks of
// 16 bytes, and there may be no `pre_act` or `reduce`. A convolution must be channels last, of rank 1 or 2, and forward
// or a data gradient of stride 1. Every row of A must start at a multiple of 16 bytes, unless A can be widened.
#include "backends/cuda/own_engines.h"
#include "backends/cuda/tensor_maps.h"
#include "backends/cuda/warpgroups.h"
#include "backends/cuda/widening.h"
#include "backends/gpu/cost.h"
#include "backends/gpu/macros.h"
#include "backends/gpu/product.h"

namespace hone::impl::cuda {
namespace wgmma {
namespace {

using namespace gpu;  // NOLINT(google-build-using-namespace): this is one more of its engines.

// The knobs, by their place in a Config. Tags name them as follows.
//   slabs, columns, down   A tile has `down` warpgroups, each of which sums `slabs` times 64 rows of so many columns.
//   teams, resident        With 2 for either, one tile is multiplied while another is finished: in one block, or in
//                          two.
//   line                   The bytes of the sum in one step. As many steps are buffered as shared memory holds.
//   slots                  The buffers that each warp has for C and D.
//   cluster                With 2, a pair of blocks shares its loads of B.
//   split                  The runs into which the sum is cut. A further kernel adds them up.
//   a, b                   Whether A is widened (widening.h), and whether B is packed. The problem decides both.
//   kept                   With 1, a block loads its columns of B once and keeps them for all its tiles.
enum WgmmaKnob { kSlabs, kColumns, kDown, kTeams, kResident, kLine, kSlots, kCluster, kRuns, kWidened, kPacked, kKept };

constexpr std::array<std::string_view, 2> kWidenedNames{"direct", "widened"};

// A block, as wgmma.cu describes it.
struct Block {
  Block(const Setting& s, const Sizes& sizes, const Config& config, Type d)
      : rows(64 * config[kSlabs] * config[kDown]),
        columns(config[kColumns]),
        warps(4 * config[kDown] * config[kTeams]),
        depth(config[kLine] / bytes_of(s.problem.type_a, 1)),
        panels(d, columns, 128, config[kSlots]) {
    constexpr int64_t kDriversBytes = 1024, kMostStages = 12;
    const int64_t room = (s.traits.launch_bytes + kDriversBytes) / config[kResident] - kDriversBytes;
    const int64_t kept = config[kKept] * sizes.taps * ceil_div(sizes.channels, depth) * columns * config[kLine];
    const int64_t others = warps * panels.bytes_of_a_warp + kept + kBarrierBytes;
    const int64_t stage = (config[kKept] != 0 ? rows : rows + columns) * config[kLine];
    stages = std::min((room - others) / stage, kMostStages);
    shared_bytes = others + stages * stage;
    // Where blocks keep B, each must come back to the same columns.
    const int64_t across = ceil_div(sizes.columns, columns), together = config[kKept] != 0 ? across : config[kCluster];
    tiles = double(round_up(ceil_div(sizes.rows, rows), config[kCluster])) * double(across * sizes.batches);
    most_blocks = s.traits.units * config[kResident] / together * together;
  }

  int64_t panels_across() const { return columns / panels.width; }

  int64_t rows, columns, warps, depth;
  Panels panels;
  int64_t stages = 0, shared_bytes = 0, most_blocks = 0;
  double tiles = 0;
};

// The product, after the stages that copy its factors as the knobs say.
struct Product {
  Product(const Setting& s, bool widened, bool packed, Recipe& recipe) : nest(s.product) {
    if (packed) recipe.pack_b(nest, 0);
    a = widened ? map_of_image(s.problem, nest, Widening(s.problem).add_copies(recipe, nest))
                : map_of_a(s.problem, nest);
    b = map_of_b(s.problem, nest);
  }

  Nest nest;
  std::optional<FactorMap> a, b;
};

Product product_with(const Setting& s, bool widened, bool packed) {
  Recipe unused(s.problem, s.traits);
  return {s, widened, packed, unused};
}

Sizes sizes_with(const Setting& s, bool widened) {
  if (!widened) return s.sizes;
  return {1, s.sizes.rows, s.sizes.columns, s.problem.conv.filter[1], Widening(s.problem).channels()};
}

std::optional<KnobSpace> space(const Setting& s) {
  const Problem& p = s.problem;
  if (!suits_warpgroups(s) || !map_of_d(p, s.product)) return std::nullopt;
  const Product given = product_with(s, false, false);
  const bool few_channels = bytes_of(p.type_a, s.sizes.channels) < 32 && s.product.extents[kTapX] > 1;
  const bool widened = Widening::applies_to(p) && (!given.a || few_channels);
  const bool packed = !widened && (!given.b || (given.b->transposed && s.access.b_packed == Access::once));
  const Product product = product_with(s, widened, packed);
  if (!product.a || !product.b) return std::nullopt;
  const Sizes sizes = sizes_of(product.nest);
  const int64_t bytes = bytes_of(p.type_a, sizes.channels);
  std::vector<int64_t> lines = within(bytes, {32, 64, 128}),
                       columns = within(sizes.columns, {32, 64, 80, 96, 112, 128, 160, 192, 224, 256});
  // A step that ran past a group's channels would read those of the next.
  std::erase_if(lines, [&](int64_t line) { return product.a->map.windows && sizes.batches > 1 && bytes % line != 0; });
  if (lines.empty()) return std::nullopt;
  if (lines.size() > 2 && bytes % 64 == 0) lines.erase(lines.begin());
  if (product.b->transposed) columns = within(sizes.columns, {64, 128, 192, 256});
  return KnobSpace({{"slabs", within(ceil_div(s.sizes.rows, 64), {1, 2, 4})},
                    {"columns", columns},
                    {"down", within(ceil_div(s.sizes.rows, 64), {1, 2, 3})},
                    {"teams", {1, 2}},
                    {"resident", {1, 2}},
                    {"line", lines},
                    {"slots", {2, 4}},
                    {"cluster", {1, 2}},
                    {"split", split_counts(s.traits, sizes)},
                    {"a", {widened ? 1 : 0}, kWidenedNames},
                    {"b", {packed ? 1 : 0}, kPackNames},
                    {"kept", {0, 1}, {}, Knob::unless_first}});
}

// Whether the hardware has room for the block, and the problem has work for all of it.
bool is_usable(const Setting& s, const Sizes& sizes, const Config& config, const Block& block) {
  const int64_t registers = registers_for((block.warps + 1) * config[kResident]);
  const int64_t held = config[kSlabs] * block.columns / 2, together = config[kTeams] * config[kResident];
  const double tiles = block.tiles * double(config[kRuns]);
  if (block.rows > 256 || held > 128 || held + 40 > registers || block.stages < 2 || tiles >= kNarrowReach)
    return false;
  // One warpgroup can keep the tensor cores busy, and a fourth would only take registers from the others.
  if (together > 2 || block.warps > 12 || (together == 2 && tiles <= double(s.traits.units))) return false;
  // Tiles go across a band of 2048 columns before they go down.
  if (config[kKept] != 0 &&
      (config[kCluster] * config[kRuns] * sizes.batches > 1 || round_up(sizes.columns, block.columns) > 2048 ||
       block.most_blocks == 0 || tiles <= double(block.most_blocks)))
    return false;
  // Each block of a cluster loads whole boxes of a transposed B.
  const bool transposed = config[kPacked] + config[kWidened] == 0 && !s.access.b_along_sum;
  return config[kCluster] == 1 ||
         (sizes.rows > block.rows && sizes.terms() >= 4 * block.depth && (!transposed || block.columns % 128 == 0));
}

// A step needs the tensor cores, which read B from shared memory for each slab, and the path from L2.
double cycles_of_a_step(const Setting& s, const Sizes& sizes, const Config& config, const Block& block) {
  constexpr double kLatency = 1120, kLeastStep = 175, kOwnBytes = 78, kAllBytes = 59, kShared = 0.86, kHotBytes = 0.35;
  const auto line = double(config[kLine]), rows = double(block.rows), columns = double(block.columns);
  const double multiplying = rows * std::max(columns, 32 + columns / 2) * line / 4096;
  const double of_b = config[kKept] != 0 ? 0 : columns, sectors = std::max(line, 96.0);
  const double active = std::min(block.tiles * double(config[kRuns]), double(s.traits.units));
  // Neighbouring blocks share A or else B, and L2 often answers the two at once.
  const double lines =
      sizes.columns > block.columns && config[kCluster] == 1 ? kShared * rows + of_b : rows + kShared * of_b;
  // A small B lies in few of L2's slices, for which all the blocks queue.
  const double b_bytes = double(sizes.batches * sizes.columns) * double(bytes_of(s.problem.type_b, sizes.terms()));
  const double fetching =
      std::max({(rows + of_b) * sectors / kOwnBytes, lines * sectors * active / (kAllBytes * double(s.traits.units)),
                of_b / double(config[kCluster]) * line * active / (kHotBytes * b_bytes)});
  const double waiting = kLatency / double((block.stages - 1) * config[kResident]);
  const double barriers = 47 * double(config[kCluster] - 1) + 19 * double(config[kDown] - 1);
  const double cycles =
      std::max({multiplying, fetching, waiting, kLeastStep}) + 0.02 * fetching + 0.34 * waiting + barriers;
  return config[kResident] > 1 ? 1.12 * cycles : cycles;  // Two blocks do not take turns as two teams do.
}

double cycles_of_an_epilogue(const Setting& s, const Config& config, const Block& block) {
  constexpr double kPanel = 68, kLatencyOfC = 1240;
  const bool is_last = config[kRuns] == 1, has_c = is_last && s.problem.beta != 0.0;
  // A lone warpgroup waits for each result of a long function.
  const double function = !is_last || s.problem.act.profile().is_clamp ? 0 : config[kDown] == 1 ? 22 : 4.5;
  const auto panels = double(config[kSlabs] * block.panels_across()), ahead = double(config[kSlots] - 1);
  return double(block.rows * block.columns) / 128 * (4.7 + (has_c ? 1 : 0) + function) + panels * kPanel +
         (has_c ? std::max(panels - ahead, 0.0) * kLatencyOfC / ahead : 0);
}

// Those of the multiprocessor with most tiles.
double cycles_of(const Setting& s, const Sizes& sizes, const Config& config, const Block& block) {
  const double summing = cycles_of_a_step(s, sizes, config, block) *
                         double(ceil_div(sizes.taps * ceil_div(sizes.channels, block.depth), config[kRuns]));
  const double finishing = cycles_of_an_epilogue(s, config, block);
  const double rounds = std::ceil(block.tiles * double(config[kRuns] * config[kResident]) / double(block.most_blocks));
  // Short lines of D are slow to store, and that is not hidden behind the sums.
  const auto line = double(block.panels.line_bytes);
  const double storing = 2.8 * double(block.rows * block.panels_across()) * (1 - line / 128);
  if (config[kTeams] * config[kResident] == 1) return rounds * (summing + finishing + storing);
  return rounds * (std::max(summing, (summing + finishing) / 2) + storing) + 0.26 * std::min(summing, finishing);
}

std::optional<Cost> cost(const Setting& s, const Config& config) {
  const Sizes sizes = sizes_with(s, config[kWidened] != 0);
  const Problem& p = s.problem;
  const Block block(s, sizes, config, config[kRuns] > 1 ? Type::f32 : p.type_d);
  std::optional<Cost> total = joining(s, sizes, config[kRuns]);
  if (!total || !is_usable(s, sizes, config, block)) return std::nullopt;
  total->seconds *= 0.75;  // The join starts while the product runs, and finds the sums in L2.
  total = *total + warpgroup_kernel(s, cycles_of(s, sizes, config, block));
  if (config[kWidened] != 0) {
    const auto copied = double(Widening(p).bytes());
    return *total + moving(s.traits, 0) + moving(s.traits, 3 * copied, copied);
  }
  return *total + packing_columns(s, config[kPacked] != 0);
}

Method method_of(const Setting& s, const Config& config, const Product& product, const Nest& nest) {
  const Block block(s, sizes_of(nest), config, nest.d.type);
  const FactorMap &a = product.a.value(), &b = product.b.value();
  const auto boxed = [&](FactorMap x, int64_t lines) {
    x.map.box = {x.transposed ? 64 : block.depth, x.transposed ? block.depth : lines, 1};
    return x.map;
  };
  const std::vector<TensorMap> results = block.panels.maps(s.problem, nest, map_of_d(s.problem, nest).value(), 16);
  return {.kernel = kernel_source("wgmma.cu"),
          .rows = block.rows,
          .columns = block.columns,
          .width = 2,
          .depth = block.depth,
          .items = 32 * (block.warps + 1),
          .macros = instruction_macros(nest.a.type, block.columns,
                                       a.transposed ? Source::transposed_lines : Source::lines, b.transposed) +
                    a.window_macros + define("A_BATCHED", a.map.dims[3].extent > 1) +
                    define("B_BATCHED", b.map.dims[3].extent > 1) + define("BATCHES", nest.count(nest.batch)) +
                    define("DOWN", config[kDown]) + define("CLUSTER", config[kCluster]) +
                    define("TEAMS", config[kTeams]) + define("RESIDENT", config[kResident]) +
                    define("STAGES", block.stages) + define("KEEPS_B", config[kKept]) +
                    define("SLABS", config[kSlabs]) + block.panels.macros(),
          .shared_bytes = block.shared_bytes,
          .groups = std::min(int64_t(block.tiles), block.most_blocks),
          .maps = {boxed(a, block.rows), boxed(b, block.columns / config[kCluster]), results[0], results[1]},
          .prelude = kernel_source("warpgroups.cuh")};
}

void write(const Setting& s, const Config& config, Recipe& recipe) {
  const Product product(s, config[kWidened] != 0, config[kPacked] != 0, recipe);
  recipe.add("gemm", product.nest, config[kRuns],
             [&](const Nest& nest) { return method_of(s, config, product, nest); });
}

}  // namespace
}  // namespace wgmma

gpu::Algorithm wgmma_algorithm() {
  return {{"wgmma", "products and convolutions on Hopper's tensor cores, fed by its copy engine", "1", kTensorCore},
          wgmma::space,
          wgmma::cost,
          wgmma::write};
}

}  // namespace hone::impl::cuda
