// The engine `wgmma`: the whole problem as one product on Hopper's tensor cores, which its copy engine feeds.
#include <numeric>

#include "backends/cuda/own_engines.h"
#include "backends/cuda/tensor_maps.h"
#include "backends/cuda/widening.h"
#include "backends/gpu/cost.h"
#include "backends/gpu/macros.h"
#include "backends/gpu/product.h"

namespace hone::impl::cuda {
namespace wgmma {
namespace {

using namespace gpu;  // NOLINT(google-build-using-namespace): this is one more of its engines.

enum WgmmaKnob { kSlabs, kColumns, kDown, kTeams, kResident, kLine, kSlots, kCluster, kRuns, kWidened, kPacked };

constexpr std::array<std::string_view, 2> kWidenedNames{"direct", "widened"};

// A block, as wgmma.cu describes it.
struct Block {
  Block(const Setting& s, const Config& config, Type d)
      : rows(64 * config[kSlabs] * config[kDown]),
        columns(config[kColumns]),
        warps(4 * config[kDown] * config[kTeams]),
        depth(config[kLine] / bytes_of(s.problem.type_a, 1)),
        panel(std::gcd(columns, 128 / bytes_of(d, 1))) {
    constexpr int64_t kBarrierBytes = 1024, kDriversBytes = 1024, kMostStages = 12;
    const int64_t room = (s.traits.launch_bytes + kDriversBytes) / config[kResident] - kDriversBytes;
    const int64_t others = warps * config[kSlots] * bytes_of(d, 16 * panel) + kBarrierBytes;
    stages = std::min((room - others) / ((rows + columns) * config[kLine]), kMostStages);
    shared_bytes = others + stages * (rows + columns) * config[kLine];
  }

  int64_t rows, columns, warps, depth, panel, stages = 0, shared_bytes = 0;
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
  const auto is_narrow = [](Type type) { return type == Type::f16 || type == Type::bf16 || type == Type::tf32; };
  if (s.traits.capability != kHopper || p.type_a != p.type_b || !is_narrow(p.type_a) || p.acc == Type::f64 ||
      !is_narrow(p.type_d == Type::f32 ? Type::tf32 : p.type_d) || p.has_side_outputs() || p.is_wgrad())
    return std::nullopt;
  // The copy engine writes whole chunks of 16 bytes, even at the end of a row.
  if (!map_of_d(p, s.product) || bytes_of(p.type_d, s.sizes.columns) % 16 != 0) return std::nullopt;
  const Product given = product_with(s, false, false);
  const bool few_channels = bytes_of(p.type_a, s.sizes.channels) < 32 && s.product.extents[kTapX] > 1;
  const bool widened = Widening::applies_to(p) && (!given.a || few_channels);
  const bool packed = !widened && (!given.b || (given.b->transposed && s.access.b_packed == Access::once));
  const Product product = product_with(s, widened, packed);
  if (!product.a || !product.b) return std::nullopt;
  const Sizes sizes = sizes_of(product.nest);
  const int64_t bytes = bytes_of(p.type_a, sizes.channels);
  std::vector<int64_t> lines = within(bytes, {32, 64, 128}),
                       columns = within(sizes.columns, {32, 64, 96, 128, 192, 256});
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
                    {"b", {packed ? 1 : 0}, kPackNames}});
}

double tiles_of(const Sizes& sizes, const Config& config, const Block& block) {
  return double(round_up(ceil_div(sizes.rows, block.rows), config[kCluster])) *
         double(ceil_div(sizes.columns, block.columns)) * double(sizes.batches * config[kRuns]);
}

// Whether the hardware has room for the block, and the problem has work for all of it.
bool is_usable(const Setting& s, const Sizes& sizes, const Config& config, const Block& block) {
  // A quarter of a multiprocessor has 512 registers for each lane, which its warps share.
  const int64_t registers = 512 / ceil_div((block.warps + 1) * config[kResident], 4) / 8 * 8;
  const int64_t held = config[kSlabs] * block.columns / 2, together = config[kTeams] * config[kResident];
  const double tiles = tiles_of(sizes, config, block);
  if (block.rows > 256 || held > 128 || held + 40 > registers || block.stages < 2 || tiles >= kNarrowReach)
    return false;
  // One warpgroup can keep the tensor cores busy, and a fourth would only take registers from the others.
  if (together > 2 || block.warps > 12 || (together == 2 && tiles <= double(s.traits.units))) return false;
  // Each block of a cluster loads whole boxes of a transposed B.
  const bool transposed = config[kPacked] + config[kWidened] == 0 && !s.access.b_along_sum;
  return config[kCluster] == 1 ||
         (sizes.rows > block.rows && sizes.terms() >= 4 * block.depth && (!transposed || block.columns % 128 == 0));
}

// Those of the multiprocessor with most tiles.
double cycles_of(const Setting& s, const Sizes& sizes, const Config& config, const Block& block) {
  constexpr double kLatency = 1200, kLeastStep = 150, kPanelLatency = 200, kStart = 2000;
  const auto line = double(config[kLine]), rows = double(block.rows), columns = double(block.columns);
  // A step needs the tensor cores, the path from L2, and shared memory, from which wgmma reads B for each slab.
  const double multiplying = rows * columns * line / 4096;
  const double fetching = (rows + columns / double(config[kCluster])) * std::max(line, 96.0) / 48;
  const double reading = (rows / 64 * (64 + columns) + rows + columns) * line / 128;
  const double waiting = kLatency / double((block.stages - 1) * config[kResident]);
  const double step = std::max({multiplying, fetching, reading, waiting, kLeastStep}) + 0.1 * fetching + 20;
  const double summing = step * double(ceil_div(sizes.taps * ceil_div(sizes.channels, block.depth), config[kRuns]));

  const bool is_last = config[kRuns] == 1, has_c = is_last && s.problem.beta != 0.0;
  const double instructions = 4 + (has_c ? 2 : 0) + (is_last && !s.problem.act.profile().is_clamp ? 20 : 0);
  const double panels = double(config[kSlabs]) * columns / double(block.panel), ahead = double(config[kSlots] - 1);
  const double finishing = rows * columns / 128 * instructions + panels * kPanelLatency +
                           std::max(panels - ahead, 0.0) * (has_c ? kLatency : kPanelLatency) / ahead;
  const double rounds = std::ceil(tiles_of(sizes, config, block) / double(s.traits.units));
  const double start = kStart + (config[kCluster] > 1 ? kLatency : 0);
  if (config[kTeams] * config[kResident] == 1) return start + rounds * (summing + finishing);
  return start + rounds * std::max(summing, (summing + finishing) / 2) + std::min(summing, finishing);
}

std::optional<Cost> cost(const Setting& s, const Config& config) {
  const Sizes sizes = sizes_with(s, config[kWidened] != 0);
  const Problem& p = s.problem;
  const Block block(s, config, config[kRuns] > 1 ? Type::f32 : p.type_d);
  std::optional<Cost> total = joining(s, sizes, config[kRuns]);
  if (!total || !is_usable(s, sizes, config, block)) return std::nullopt;
  total = *total + over_all_tensors(s, cycles_of(s, sizes, config, block));
  if (config[kWidened] != 0) {
    const auto copied = double(Widening(p).bytes());
    return *total + moving(s.traits, 0) + moving(s.traits, 3 * copied, copied);
  }
  return *total + packing_columns(s, config[kPacked] != 0);
}

// An instruction names each of its sums, so its text depends on their number.
std::string instruction_macros(Type type, int64_t columns, bool a_transposed, bool b_transposed) {
  std::vector<std::string> places, sums;
  for (int64_t i = 0; i < columns / 2; ++i) {
    places.push_back(fmt::format("%{}", i));
    sums.push_back(fmt::format("\"+f\"(sums[{}])", i));
  }
  const std::string transposing = bits(type) == 16 ? fmt::format(", {:d}, {:d}", a_transposed, b_transposed) : "";
  return define("WGMMA_SUMS(sums)", fmt::to_string(fmt::join(sums, ", "))) +
         define("WGMMA_TYPE", fmt::format("\"{}\"", name(type))) +
         define(
             "WGMMA_TEXT",
             fmt::format("\"{{ .reg .pred add; setp.ne.b32 add, %{}, 0; wgmma.mma_async.sync.aligned.m64n{}k{}.f32.\" "
                         "WGMMA_TYPE \".\" WGMMA_TYPE \" {{{}}}, %{}, %{}, add, 1, 1{}; }}\"",
                         columns / 2 + 2, columns, 256 / bits(type), fmt::join(places, ", "), columns / 2,
                         columns / 2 + 1, transposing));
}

Method method_of(const Setting& s, const Config& config, const Product& product, const Nest& nest) {
  const Block block(s, config, nest.d.type);
  const FactorMap &a = product.a.value(), &b = product.b.value();
  const auto boxed = [&](FactorMap x, int64_t lines) {
    x.map.line = x.transposed ? 64 : block.depth;
    x.map.lines = x.transposed ? block.depth : lines;
    return x.map;
  };
  const Sizes sizes = sizes_of(nest);
  const int64_t tiles =
      sizes.batches * ceil_div(sizes.rows, block.rows * config[kCluster]) * ceil_div(sizes.columns, block.columns);
  TensorMap d = map_of_d(s.problem, nest).value();
  d.type = stored_as(d.type);
  d.line = block.panel;
  d.lines = 16;
  TensorMap c = d;
  if (nest.final && s.problem.beta != 0.0) c.argument = kC;
  return {.kernel = kernel_source("wgmma.cu"),
          .rows = block.rows,
          .columns = block.columns,
          .width = 2,
          .depth = block.depth,
          .items = 32 * (block.warps + 1),
          .macros = instruction_macros(nest.a.type, block.columns, a.transposed, b.transposed) + a.window_macros +
                    define("A_TRANSPOSED", a.transposed) + define("B_TRANSPOSED", b.transposed) +
                    define("A_BATCHED", a.map.dims[3].extent > 1) + define("B_BATCHED", b.map.dims[3].extent > 1) +
                    define("BATCHES", nest.count(nest.batch)) + define("DOWN", config[kDown]) +
                    define("CLUSTER", config[kCluster]) + define("TEAMS", config[kTeams]) +
                    define("RESIDENT", config[kResident]) + define("STAGES", block.stages) +
                    define("PANEL", block.panel) + define("SLOTS", config[kSlots]),
          .shared_bytes = block.shared_bytes,
          .groups = config[kCluster] * std::min(tiles, s.traits.units / config[kCluster] * config[kResident]),
          .maps = {boxed(a, block.rows), boxed(b, block.columns / config[kCluster]), c, d}};
}

void write(const Setting& s, const Config& config, Recipe& recipe) {
  const Product product(s, config[kWidened] != 0, config[kPacked] != 0, recipe);
  recipe.add("gemm", product.nest, config[kRuns],
             [&](const Nest& nest) { return method_of(s, config, product, nest); });
}

}  // namespace
}  // namespace wgmma

gpu::Algorithm wgmma_algorithm() {
  return {{.name = "wgmma",
           .summary = "products and convolutions on Hopper's tensor cores, fed by its copy engine",
           .version = "1",
           .notes = kTensorCore,
           .untried = true},
          wgmma::space,
          wgmma::cost,
          wgmma::write};
}

}  // namespace hone::impl::cuda
