// The engines `implicit`, `gemm`, `dot` and `paired`: the knobs and the cost model of a dense pass.
#include "backends/cpu/engines/cost.h"
#include "backends/cpu/engines/dense/dense_pass.h"
#include "backends/cpu/microkernels/paired.h"
#include "backends/cpu/pack/padded_lines.h"
#include "base/fail.h"

namespace hone::impl::cpu {
namespace {

// Whether tiles of this kind can read B where the caller put it.
bool readable_in_place(const Setting& s, const Correlation& c, TileKind kind) {
  if (kind == TileKind::paired || elements_per_word(s.arithmetic) > 1 || (c.is_filter_gradient() && !c.forward->flat()))
    return false;
  int64_t pitch = c.channels * c.b_channel;
  for (int i = kX; i > 0; pitch *= c.axes[i--].taps) {
    if (c.axes[i].taps > 1 && c.axes[i].b_pitch != pitch) return false;
  }
  return (kind == TileKind::along ? c.b_channel : c.b_feature) == 1;
}

// The widths whose tiles come near the best one's rate on this shape.
std::vector<int64_t> good_widths(const Machine& machine, const TileSet& set, int64_t rows, int64_t columns) {
  std::vector<int64_t> widths;
  for (int64_t width = 1; width <= std::min<int64_t>(kMostTileWidth, ceil_div(columns, set.unit)); ++width)
    widths.push_back(width);
  const auto cycles = [&](int64_t width) { return tile_cycles(machine, set, rows, columns, width); };
  const double best = cycles(*std::ranges::min_element(widths, {}, cycles));
  std::erase_if(widths, [&](int64_t width) { return cycles(width) > 1.08 * best; });
  return widths;
}

std::vector<int64_t> b_sources(const Setting& s, const Correlation& c, TileKind kind) {
  const auto value = [](BSource source) { return static_cast<int64_t>(source); };
  if (s.problem.const_b) return {value(BSource::whole)};
  const bool in_place = readable_in_place(s, c, kind);
  if (kind == TileKind::along) return {value(in_place ? BSource::direct : BSource::whole)};
  std::vector<int64_t> sources{value(BSource::block)};
  if (in_place) sources.push_back(value(BSource::direct));
  // The windows of a filter gradient, packed whole, would be the im2col buffer that this engine is there to avoid.
  if (!c.is_filter_gradient() && c.pixels() > 64) sources.push_back(value(BSource::whole));
  return sources;
}

KnobSpace dense_space(const Setting& s, const Correlation& c, TileKind kind) {
  const TileSet& set = tile_set(kind, s.arithmetic, s.machine.isa);
  const int64_t rows = c.pixels(), columns = c.features, depth = c.terms() / elements_per_word(s.arithmetic);
  const double work = double(c.groups * rows) * double(ceil_div(columns, set.lanes) * depth) / 2;
  const std::vector<int64_t> threads = thread_counts(s.machine, work + double(c.groups) * kTask);
  std::vector<int64_t> depths{256, 512, 1024, 2304, 4608}, splits{1}, a_sources{0};
  std::vector<int64_t> row_blocks{48, 96, 192, 512}, column_blocks{32, 64, 128, 256, 512, 1024};
  if (!s.problem.const_b) {
    depths = {128, 256, 512, 1024};
    row_blocks.push_back(2048);
    if (rows <= 16) depths.insert(depths.begin(), 16);  // So few rows of B at a time stream from memory at full speed.
    if (rows <= 16) column_blocks.back() = 4096;
  }
  if (kind == TileKind::along) depths = {1024, 4096, 16384};
  if (kind == TileKind::paired) {
    depths = {144, 288, 528, kLongestPairedSum};
    column_blocks.erase(column_blocks.begin());  // Each block of columns balances A anew.
  }
  // Many threads need small blocks; with few, they would only lengthen the search.
  if (c.groups * rows < 48 * threads[0]) row_blocks.insert(row_blocks.begin(), 16);
  if (c.groups * ceil_div(rows, 256) * ceil_div(columns, 256) < 4 * threads[0] &&
      depth >= 2 * std::max<int64_t>(rows, 128)) {
    for (int64_t split = threads[0]; split > 1 && splits.size() < 3; split /= 4)
      splits.insert(splits.begin() + 1, split);
  }
  if (kind == TileKind::across && (c.flat() ? c.column_major() : PaddedLines::suit(c, s.arithmetic)))
    a_sources.push_back(1);
  const int64_t widest = std::min<int64_t>(kMostTileWidth, ceil_div(columns, set.unit));
  const int64_t deepest = kind == TileKind::paired ? std::min(depth, kLongestPairedSum) : depth;
  const bool panels = kind != TileKind::along;
  return KnobSpace(
      {{.name = "width",
        .values = good_widths(s.machine, set, rows, columns),
        .accepted = {1, widest + 1},
        .decides_format = panels},
       {"rows", up_to(rows, row_blocks)},
       {"columns", up_to(columns, column_blocks)},
       {"sweep", up_to(columns, {set.unit, 64, column_blocks.back()})},
       {.name = "depth", .values = up_to(depth, depths), .accepted = {1, deepest + 1}, .decides_format = panels},
       {.name = "split", .values = splits, .accepted = {1, s.machine.threads + 1}},
       {"a", a_sources, kASourceNames},
       {"b", b_sources(s, c, kind), kBSourceNames},
       {"threads", threads}});
}

template <TileKind kKind>
std::optional<double> dense_cost(const Setting& s, const Correlation& c, const Config& config, bool cold) {
  constexpr bool kAlong = kKind == TileKind::along;
  const TileSet& set = tile_set(kKind, s.arithmetic, s.machine.isa);
  if (config[kSweep] > 64 && config[kColumns] <= 64 && config[kColumns] < c.features) return std::nullopt;  // A repeat.
  const Blocking cut(c, s.arithmetic, set, config);
  if (cut.b_source == BSource::direct && !readable_in_place(s, c, kKind)) return std::nullopt;
  const auto word = double(word_bytes(s.arithmetic)), depth = double(cut.depth), block = double(cut.depth_block);
  const auto rows = double(cut.rows), columns = double(cut.columns), tiles = double(cut.tiles),
             panels = double(cut.panels);
  const double tile_rows = rows / tiles, block_rows = rows / double(cut.row_blocks);
  const double block_panels = panels / double(cut.column_blocks), sweep = std::min(double(cut.sweep), block_panels);
  const double sweeps = panels / sweep, panel_bytes = columns / panels * word, passes = double(cut.depth_blocks);
  const bool lines = cut.pad_lines;
  const double taps_taken = lines ? 1 : share_of_taps(c);
  const double segments =
      lines ? passes : std::max(passes, taps_taken * depth / double(segment_words(c, s.arithmetic)));

  const double steps = taps_taken * (kAlong ? depth / double(set.lanes) + segments : depth);
  double work = steps * tile_cycles(s.machine, set, cut.rows, cut.columns, cut.width);
  const double sums = tile_rows * double(cut.width) * (kAlong ? 3 : 4) * s.machine.vector_cycles;
  work += tiles * (panels * (passes * (14 + sums) + segments * 12) + sweeps * passes * 110);
  const double listings =
      double(cut.column_blocks) / (cut.groups_inner && !lines && passes == 1 ? double(cut.groups) : 1);
  work += tiles * listings * (passes + segments) * (c.flat() ? 3 : 20);
  if (lines) work += rows * passes * double(cut.column_blocks) * PaddedLines::cycles_per_pixel(c, s.arithmetic);

  const double b_bytes = depth * columns * word, a_bytes = rows * depth * word;
  double sweep_bytes = block * sweep * panel_bytes, tile_bytes = block * tile_rows * word;
  double block_bytes = block_rows * word * std::min(block, double(c.channels) * 2);
  if (cut.b_source == BSource::direct && !kAlong)
    sweep_bytes = strided_footprint(block, sweep * panel_bytes, c.b_channel * int64_t(word));
  if (set.paired) {
    const double vectors = block / double(set.lanes), each_row = 25 + vectors * (c.a_channel != 1 ? 18 : 12);
    work += (rows * each_row * passes + rows * (segments - passes) * 4) * double(cut.column_blocks) +
            tiles * panels * passes * sums * 0.35;
    block_bytes = block_rows * word * block;
    const double balancings = s.problem.const_b ? 0 : cut.b_source == BSource::block ? double(cut.row_blocks) : 1;
    work += balancings * depth * (columns / double(set.lanes) * 10 + double(cut.column_blocks) * 40);
  } else if (c.a_channel != 1 && !cut.copy_a) {
    tile_bytes = strided_footprint(block, tile_rows * word, c.a_channel * int64_t(word));
    block_bytes = strided_footprint(block, block_rows * word, c.a_channel * int64_t(word));
    work += tiles * panels * depth * 0.9;
  }
  const double partial_bytes = passes > 1 ? block_rows * block_panels * panel_bytes : 0;
  work += 0.75 * b_bytes * (tiles - double(cut.row_blocks)) * reread(s.machine, sweep_bytes + tile_bytes);
  work += 0.5 * b_bytes * double(cut.row_blocks) *
          reread(s.machine, b_bytes / double(cut.columns_outer ? cut.column_blocks : 1));
  work += 1.5 * a_bytes * (sweeps - double(cut.column_blocks)) * reread(s.machine, block_bytes + 2 * sweep_bytes);
  work += 1.2 * a_bytes / double(c.taps()) * double(cut.column_blocks) *
          (cut.copy_a ? kCopy * 2 : reread(s.machine, cut.columns_outer ? a_bytes : block_bytes));
  work += rows * columns * word * (passes - 1) * 2 * reread(s.machine, partial_bytes + block_bytes);
  // Short runs of a large D defeat the prefetchers.
  work += rows * sweeps * 20 * reread(s.machine, rows * columns * word) / kFromL3 / std::max(1.0, depth / 128);
  if (cut.b_source == BSource::block) work += b_bytes * double(cut.row_blocks) * kCopy * 0.75;
  if (cut.b_source == BSource::direct && !kAlong && sweep_bytes > double(s.machine.l1)) {
    // No prefetcher follows a panel down the rows of a wide matrix, unless they are few.
    work += depth * panels * (block > 32 ? double(cut.row_blocks) + 0.3 * tiles : 0);
  }

  const auto groups = double(cut.groups);
  double cycles = parallel_cycles(work * groups, cut.tasks(), cut.threads);
  if (cut.splits > 1)
    cycles += parallel_cycles(groups * rows * columns * word * double(cut.splits) * kCopy, cut.threads, cut.threads);
  if (cut.b_source == BSource::whole && !s.problem.const_b)
    cycles += parallel_cycles(groups * b_bytes * kCopy * 4, cut.threads, cut.threads);
  if (!cold) return cycles;
  // Nothing prefetches a thread's first sweep.
  return with_stream(cycles, groups * b_bytes, cut.threads,
                     cut.groups * cut.splits * (cut.columns_outer ? cut.column_blocks : 1), cut.row_blocks) +
         sweep_bytes * kFromMemory * 0.5;
}

template <TileKind kKind>
std::unique_ptr<Pass> build(const Setting& s, const Correlation& c, const Config& config) {
  return make_dense_pass(s, c, kKind, config);
}

template <TileKind kKind>
std::string dense_format(const Setting& s, const Correlation& c, const Config& config) {
  if (kKind == TileKind::along) return "columns";
  const Blocking cut(c, s.arithmetic, tile_set(kKind, s.arithmetic, s.machine.isa), config);
  const std::string panels = fmt::format("{}x{}", cut.depth_block, cut.panel);
  if (kKind == TileKind::across) return panels;
  // Each block of columns is balanced by itself. Several blocks are dealt out by the rows, so they suit one size only.
  return fmt::format("{},balanced{}x{}", panels, cut.column_blocks > 1 ? cut.rows : 0, cut.column_blocks);
}

template <TileKind kKind>
void describe_dense(const Setting& s, const Correlation& c, const Config& config, Description& description) {
  const Blocking cut(c, s.arithmetic, tile_set(kKind, s.arithmetic, s.machine.isa), config);
  description.insert(
      description.end(),
      {cut.width, cut.row_blocks, cut.column_blocks, std::min(cut.sweep, ceil_div(cut.panels, cut.column_blocks)),
       cut.depth_block, cut.splits, cut.threads, cut.copy_a || cut.pad_lines ? 1 : 0, config[kBSource]});
}

template <Operation kOperation>
std::optional<KnobSpace> across_space(const Setting& s, const Correlation& c) {
  if (s.problem.op != kOperation) return std::nullopt;
  return dense_space(s, c, TileKind::across);
}

std::optional<KnobSpace> along_space(const Setting& s, const Correlation& c) {
  if ((s.arithmetic != Arithmetic::f32 && s.arithmetic != Arithmetic::f64) || c.a_channel != 1 ||
      c.is_filter_gradient())
    return std::nullopt;
  const int64_t lanes = tile_set(TileKind::along, s.arithmetic, s.machine.isa).lanes;
  const bool wasted_lanes = c.features * 10 < round_up(c.features, lanes) * 9;
  const bool spares_packing = !s.problem.const_b && readable_in_place(s, c, TileKind::along) && c.pixels() <= 64;
  if (!wasted_lanes && !spares_packing && c.pixels() > 2) return std::nullopt;
  return dense_space(s, c, TileKind::along);
}

std::optional<KnobSpace> paired_space(const Setting& s, const Correlation& c) {
  // Integers must be exact. Below these sizes, balancing costs more than pairing saves.
  if (s.arithmetic != Arithmetic::f32 || s.problem.acc == Type::s32 || (c.a_channel != 1 && !c.column_major()))
    return std::nullopt;
  if (c.features <= 16 || c.terms() < 16 || c.pixels() < (s.problem.const_b ? 8 : 32)) return std::nullopt;
  return dense_space(s, c, TileKind::paired);
}

}  // namespace

Algorithm implicit_algorithm() {
  return {{"implicit", "convolution as a matrix product, with no im2col buffer", "1"},
          true,
          across_space<Operation::conv>,
          dense_cost<TileKind::across>,
          build<TileKind::across>,
          dense_format<TileKind::across>,
          describe_dense<TileKind::across>,
          nullptr,
          Operation::conv};
}

Algorithm gemm_algorithm() {
  return {{"gemm", "matrix product, with B packed or read in place", "1"},
          true,
          across_space<Operation::gemm>,
          dense_cost<TileKind::across>,
          build<TileKind::across>,
          dense_format<TileKind::across>,
          describe_dense<TileKind::across>,
          nullptr,
          Operation::gemm};
}

Algorithm paired_algorithm() {
  return {{.name = "paired",
           .summary = "Winograd's inner product, which moves a third of the work to the adders",
           .version = "1",
           .notes = kWinograd | kFastMath,
           .exact = false},
          false,
          paired_space,
          dense_cost<TileKind::paired>,
          build<TileKind::paired>,
          dense_format<TileKind::paired>,
          describe_dense<TileKind::paired>,
          &Machine::spare_adders};
}

Algorithm dot_algorithm() {
  return {{"dot", "dot products along the sum, for few rows or few output channels", "1"},
          false,
          along_space,
          dense_cost<TileKind::along>,
          build<TileKind::along>,
          dense_format<TileKind::along>,
          describe_dense<TileKind::along>};
}

}  // namespace hone::impl::cpu
