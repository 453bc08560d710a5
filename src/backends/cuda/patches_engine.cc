// The engine `patches`: a convolution on Hopper's tensor cores whose filter is small enough to stay in shared memory.
//
// `wgmma` fetches each input again for every tap, so with few output channels it waits for L2. This engine fetches each
// input once, which suits the first layers of a network.
#include "backends/cuda/own_engines.h"
#include "backends/cuda/tensor_maps.h"
#include "backends/cuda/warpgroups.h"
#include "backends/gpu/cost.h"
#include "backends/gpu/macros.h"
#include "backends/gpu/product.h"

namespace hone::impl::cuda {
namespace patches {
namespace {

using namespace gpu;  // NOLINT(google-build-using-namespace): this is one more of its engines.

// The knobs, by their place in a Config. Tags name them as follows.
//   width         The 64 outputs of a slab form a rectangle of this width.
//   teams         The warpgroups of a block, each of which has patches of its own.
//   line, panel   The bytes of each pixel that are fetched at a time, and those of each row of D that are stored.
//   fragments     How many runs of 32 bytes of A a warp loads into registers before it multiplies them.
//   a, b          Whether short pixels are gathered, and whether B is packed. The problem decides both.
enum PatchesKnob { kSlabX, kTeams, kLine, kPanel, kFragments, kGathered, kPacked };

constexpr std::array<std::string_view, 2> kGatheredNames{"direct", "gathered"};
constexpr int64_t kChunkBytes = 16, kLongestBox = 256;

// One axis of the windows. Where the kernel gathers, x counts elements and not pixels.
struct Axis {
  int64_t first, stride, reach;

  int64_t span(int64_t windows) const { return (windows - 1) * stride + reach; }
};

// A block, as patches.cu describes it.
struct Block {
  Block(const Setting& s, const Config& config)
      : gathers(config[kGathered] != 0),
        columns(round_up(s.sizes.columns, 16)),
        depth(config[kLine] / bytes_of(s.problem.type_a, 1)),
        panels(s.problem.type_d, columns, config[kPanel], 2) {
    const ConvShape& c = s.problem.conv;
    const int64_t chunk = kChunkBytes / bytes_of(s.problem.type_a, 1), pixel = gathers ? s.sizes.channels : 1;
    const auto axis = [&](int i, int64_t unit) {
      const int64_t first = c.dir == Direction::fprop ? -c.pad[i] : c.pad[i] + 1 - c.reach(i);
      return Axis{first * unit, c.stride[i] * unit, c.reach(i) * unit};
    };
    x = axis(2, pixel), y = axis(1, 1);
    // The copy engine starts and ends its lines at whole chunks.
    shift = gathers ? (x.first % chunk + chunk) % chunk : 0;
    patch_x = round_up(shift + x.span(config[kSlabX]), gathers ? chunk : 1);
    patch_y = y.span(64 / config[kSlabX]);
    steps = gathers ? 1 : ceil_div(s.sizes.channels, depth);
    slices = gathers ? ceil_div(c.filter[1] * ceil_div(x.reach, chunk), 2) : s.sizes.taps * config[kLine] / 32;
    slabs =
        c.n * ceil_div(s.product.extents[kX], config[kSlabX]) * ceil_div(s.product.extents[kY], 64 / config[kSlabX]);

    constexpr int64_t kMostStages = 4;
    patch_bytes = bytes_of(s.problem.type_a, patch_x * patch_y * (gathers ? 1 : depth));
    filter_bytes = steps * round_up(32 * slices, config[kLine]) * columns;
    const int64_t others = filter_bytes + 4 * config[kTeams] * panels.bytes_of_a_warp + kBarrierBytes;
    const int64_t stage = config[kTeams] * round_up(patch_bytes, 1024);
    stages = std::min((s.traits.launch_bytes - others) / stage, kMostStages);
    shared_bytes = others + stages * stage;
  }

  bool gathers;
  int64_t columns, depth;
  Panels panels;
  Axis x{}, y{};
  int64_t shift = 0, patch_x = 0, patch_y = 0, steps = 0, slices = 0, slabs = 0;
  int64_t patch_bytes = 0, filter_bytes = 0, stages = 0, shared_bytes = 0;
};

std::optional<KnobSpace> space(const Setting& s) {
  const Problem& p = s.problem;
  const ConvShape& c = p.conv;
  if (!suits_warpgroups(s) || !p.is_conv() || c.rank != 2 || c.groups != 1 || s.sizes.taps == 1 ||
      s.sizes.columns > 256 || !map_of_pixels(p, s.product))
    return std::nullopt;
  const int64_t bytes = bytes_of(p.type_a, s.sizes.channels);
  const bool direct = map_of_image(p, s.product, image_of(p)).has_value();
  const bool gathers = (!direct || bytes < 32) && c.dir == Direction::fprop && !c.flip && c.dilation[2] == 1 &&
                       map_of_image_lines(p, s.product);
  if (!direct && !gathers) return std::nullopt;
  const std::optional<FactorMap> b = map_of_b(p, s.product);
  return KnobSpace({{"width", {4, 8, 16}},
                    {"teams", {2, 3, 4}},
                    {"line", gathers ? std::vector<int64_t>{128} : within(bytes, {32, 64, 128})},
                    {"panel", {64, 128}},
                    {"fragments", {4, 8, 12}},
                    {"a", {gathers ? 1 : 0}, kGatheredNames},
                    {"b", {gathers || (b && !b->transposed) ? 0 : 1}, kPackNames}});
}

bool is_usable(const Setting& s, const Config& config, const Block& block) {
  // A thread takes its whole share of a gathered filter into registers.
  constexpr int64_t kLargestShare = 64;
  const int64_t held = block.columns / 2 + 4 * config[kFragments] + (s.problem.beta != 0.0 ? 16 : 0) +
                       (s.problem.scale ? 8 : 0) + (block.gathers ? 0 : s.sizes.taps / 16 * 4);
  if (block.stages < 1 || std::max(block.patch_x, block.patch_y) > kLongestBox || double(block.slabs) >= kNarrowReach ||
      held + 48 > registers_for(4 * config[kTeams]))
    return false;
  if (!block.gathers) return config[kPacked] == 0 || bytes_of(s.problem.type_b, s.sizes.channels) % kChunkBytes == 0;
  return bytes_of(s.problem.type_a, config[kSlabX] * block.x.stride) % kChunkBytes == 0 &&
         block.filter_bytes <= bytes_of(s.problem.type_b, 128 * config[kTeams] * kLargestShare);
}

std::optional<Cost> cost(const Setting& s, const Config& config) {
  const Block block(s, config);
  if (!is_usable(s, config, block)) return std::nullopt;
  // In cycles: what a slab takes of the tensor cores or of shared memory, and how long its team is at it.
  const auto columns = double(block.columns), steps = double(block.steps), stages = double(block.stages);
  const double fragment = block.gathers ? 8 : 13 * double(block.x.stride) * (config[kSlabX] == 4 ? 1.65 : 1);
  const double busy =
      steps * double(block.slices) * std::max(0.42 * columns, fragment + 0.29 * columns) + 0.8 * columns;
  const double waits = 72 * double(ceil_div(block.slices, config[kFragments])) + 450 + 1000 / (stages * stages);
  const double alone = busy + steps * waits + 250 * columns / double(block.panels.width);
  const int64_t rounds = ceil_div(block.slabs, s.traits.units);
  const double cycles = double(block.filter_bytes) / 30 +
                        std::hypot(double(rounds) * busy, double(ceil_div(rounds, config[kTeams])) * alone);
  return warpgroup_kernel(s, cycles) + packing_columns(s, config[kPacked] != 0);
}

void write(const Setting& s, const Config& config, Recipe& recipe) {
  const Problem& p = s.problem;
  const Block block(s, config);
  Nest nest = s.product;
  if (config[kPacked] != 0) recipe.pack_b(nest, 0);
  FactorMap a =
      block.gathers ? FactorMap{map_of_image_lines(p, nest).value()} : map_of_image(p, nest, image_of(p)).value();
  a.map.windows.reset();
  a.map.box = {block.gathers ? block.patch_x : block.depth, block.gathers ? 1 : block.patch_x, block.patch_y};
  a.map.swizzled = !block.gathers;
  TensorMap b = block.gathers ? a.map : map_of_b(p, nest).value().map;  // Gathering reads no map of B.
  if (!block.gathers) b.box = {block.depth, block.columns, 1};
  const std::vector<TensorMap> results = block.panels.maps(p, nest, map_of_pixels(p, nest).value(), config[kSlabX]);
  const std::string macros =
      instruction_macros(p.type_a, block.columns, Source::registers, false) + block.panels.macros() + a.window_macros +
      define("BITS", bits(p.type_a) == 16 ? "ushort" : "uint") + define("GATHERS", block.gathers) +
      define("TEAMS", config[kTeams]) + define("STAGES", block.stages) + define("FRAGMENTS", config[kFragments]) +
      define("CLUSTER", 1) + define("SLABS", 1) + define("SLAB_X", config[kSlabX]) + define("IMAGES", p.conv.n) +
      define("OUT_X", nest.extents[kX]) + define("OUT_Y", nest.extents[kY]) + define("TAPS_X", p.conv.filter[2]) +
      define("PATCH_X", block.patch_x) + define("PATCH_Y", block.patch_y) + define("STRIDE_X", block.x.stride) +
      define("STRIDE_Y", block.y.stride) + define("DILATION_Y", p.conv.dilation[1]) + define("SHIFT_X", block.shift) +
      define("FIRST_X", fmt::format("({})", block.x.first - block.shift)) +
      define("FIRST_Y", fmt::format("({})", block.y.first));
  recipe.add("gemm", nest,
             {.kernel = kernel_source("patches.cu"),
              .rows = 64,
              .columns = block.columns,
              .width = 2,
              .depth = block.depth,
              .items = 128 * config[kTeams],
              .macros = macros,
              .shared_bytes = block.shared_bytes,
              .groups = std::min(block.slabs, s.traits.units),
              .maps = {a.map, b, results[0], results[1]},
              .prelude = kernel_source("warpgroups.cuh")});
}

}  // namespace
}  // namespace patches

gpu::Algorithm patches_algorithm() {
  return {{"patches", "convolutions with a small filter on Hopper's tensor cores, which fetch each input once", "1",
           kTensorCore},
          patches::space,
          patches::cost,
          patches::write};
}

}  // namespace hone::impl::cuda
