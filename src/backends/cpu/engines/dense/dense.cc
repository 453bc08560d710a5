// The engines `implicit`, `gemm`, `dot` and `paired`: the problems that they take, and their knobs.
//
// `implicit` and `gemm` use outer-product micro-kernels, and serve most shapes and all narrow types. `dot` runs the
// same loops round dot-product micro-kernels, for few rows or few output channels. `paired` runs them round those of
// microkernels/paired.h, for large sums in f32. blocking.h explains the knobs.
#include <fmt/format.h>

#include "backends/cpu/engines/cost.h"
#include "backends/cpu/engines/dense/dense_cost.h"
#include "backends/cpu/engines/dense/dense_pass.h"
#include "backends/cpu/microkernels/paired.h"
#include "backends/cpu/pack/padded_lines.h"

namespace hone::impl::cpu {
namespace {

// The widths whose micro-kernels come near the best one's rate on this shape, with tiles as low as any stride
// allows, a register for each column, and none for widening bytes. The list decides for which problems stored tags do
// not name the knob, so it must stay as it is.
std::vector<int64_t> good_widths(const Setting& s, MicrokernelKind kind, int64_t rows, int64_t columns) {
  const Machine& machine = s.machine;
  const MicrokernelSet& set =
      microkernel_set(kind, s.arithmetic == Arithmetic::byte_pairs ? Arithmetic::s16_pairs : s.arithmetic, machine.isa);
  std::vector<int64_t> widths;
  for (int64_t width = 1; width <= std::min<int64_t>(kMaxWidth, ceil_div(columns, set.unit)); ++width)
    widths.push_back(width);
  const auto cycles = [&](int64_t width) {
    const int64_t beside_columns = (machine.registers() - 1 - width) / width;
    return matrix_step_cycles(machine, set, rows, columns, width, std::min(kWaysOfL1, beside_columns));
  };
  const double best = cycles(*std::ranges::min_element(widths, {}, cycles));
  std::erase_if(widths, [&](int64_t width) { return cycles(width) > 1.08 * best; });
  return widths;
}

std::vector<int64_t> b_sources(const Setting& s, const Correlation& c, MicrokernelKind kind) {
  const auto value = [](BSource source) { return static_cast<int64_t>(source); };
  if (s.problem.const_b) return {value(BSource::whole)};
  const bool in_place = readable_in_place(c, s.arithmetic, kind);
  if (kind == MicrokernelKind::dot_product) return {value(in_place ? BSource::direct : BSource::whole)};
  std::vector<int64_t> sources{value(BSource::block)};
  if (in_place) sources.push_back(value(BSource::direct));
  // The windows of a filter gradient, packed whole, would be the im2col buffer that this engine is there to avoid.
  if (!c.is_filter_gradient() && c.pixels() > 64) sources.push_back(value(BSource::whole));
  return sources;
}

// The values of kc to try, before they are limited to the problem's depth. `nr` is that of its widest panel.
//
// The first value of each list must stay as it is. It decides for which problems the knob has only one value, and the
// stored tags of those problems do not name it.
std::vector<int64_t> kc_values(const Setting& s, MicrokernelKind kind, int64_t rows, int64_t depth, int64_t nr) {
  if (kind == MicrokernelKind::dot_product) return {1024, 4096, 16384};
  if (kind == MicrokernelKind::paired) return {144, 288, 528, kLongestPairedSum};
  if (!s.problem.const_b && rows <= kFewRows && depth > 128) return {kStreamedRowsOfB, 16, 128, 256, 512, 1024};
  if (!s.problem.const_b && rows <= kFewRows) return {16, 128};
  if (!s.problem.const_b) return {128, 256, 512, 1024};
  // A longer block saves passes over the partial sums. A constant B is packed already and streams well from L2, so kc
  // may grow until one kc x nr panel, which every row tile reads again, fills that cache.
  std::vector<int64_t> values{256, 512};
  while (2 * values.back() * nr * word_bytes(s.arithmetic) <= s.machine.l2) values.push_back(2 * values.back());
  return values;
}

KnobSpace dense_space(const Setting& s, const Correlation& c, MicrokernelKind kind) {
  const MicrokernelSet& set = microkernel_set(kind, s.arithmetic, s.machine.isa);
  const int64_t rows = c.pixels(), columns = c.features, depth = c.terms() / elements_per_word(s.arithmetic);
  const double work = double(c.groups * rows) * double(ceil_div(columns, set.lanes) * depth) / 2;
  const std::vector<int64_t> threads = thread_counts(s.machine, work + double(c.groups) * kTask);
  std::vector<int64_t> splits{1}, a_sources{0};
  std::vector<int64_t> mc_values{48, 96, 192, 512}, nc_values{32, 64, 128, 256, 512, 1024};
  // Tall blocks repay packing B, or setting up a task whose rows are quickly done.
  constexpr int64_t kSmallB = 2048;
  if (!s.problem.const_b || columns * depth <= kSmallB) mc_values.push_back(2048);
  if (!s.problem.const_b && rows <= kFewRows) nc_values.back() = 4096;
  // Each block of columns balances A anew, so the narrowest blocks never pay.
  if (kind == MicrokernelKind::paired) nc_values.erase(nc_values.begin());
  // Many threads need small blocks; with few, they would only lengthen the search.
  if (c.groups * rows < 48 * threads[0]) mc_values.insert(mc_values.begin(), 16);
  if (c.groups * ceil_div(rows, 256) * ceil_div(columns, 256) < 4 * threads[0] &&
      depth >= 2 * std::max<int64_t>(rows, 128)) {
    for (int64_t split = threads[0]; split > 1 && splits.size() < 3; split /= 4)
      splits.insert(splits.begin() + 1, split);
  }
  // Threads that divide the sum can each stream whole rows of B.
  const bool splits_to_stream = splits.size() == 1 && kind == MicrokernelKind::outer_product && !s.problem.const_b &&
                                rows <= kFewRows && c.groups < threads[0] && depth >= 4 * kStreamedRowsOfB * threads[0];
  if (splits_to_stream) splits.push_back(threads[0]);
  if (kind == MicrokernelKind::outer_product && (c.flat() ? c.column_major() : PaddedLines::suit(c, s.arithmetic)))
    a_sources.push_back(1);
  const int64_t widest = std::min<int64_t>(kMaxWidth, ceil_div(columns, set.unit));
  const int64_t deepest = kind == MicrokernelKind::paired ? std::min(depth, kLongestPairedSum) : depth;
  const bool panels = kind != MicrokernelKind::dot_product;
  std::vector<Knob> knobs{{.name = "width",
                           .values = good_widths(s, kind, rows, columns),
                           .accepted = {1, widest + 1},
                           .decides_format = panels},
                          {"rows", up_to(rows, mc_values)},
                          {"columns", up_to(columns, nc_values)},
                          {"sweep", up_to(columns, {set.unit, 64, nc_values.back()})},
                          {.name = "depth",
                           .values = up_to(depth, kc_values(s, kind, rows, depth, widest * set.unit)),
                           .accepted = {1, deepest + 1},
                           .decides_format = panels},
                          {.name = "split",
                           .values = splits,
                           .shown = splits_to_stream ? Knob::unless_first : Knob::if_it_varies,
                           .accepted = {1, s.machine.threads + 1}},
                          {"a", a_sources, kASourceNames},
                          {"b", b_sources(s, c, kind), kBSourceNames},
                          {"threads", threads},
                          refinement("order", {0, 1}, kOrderNames)};
  MicrokernelKnobs::append_to(knobs, has_generator(s.machine.isa) && kind == MicrokernelKind::outer_product);
  return KnobSpace(std::move(knobs));
}

template <MicrokernelKind kKind>
std::optional<double> cost_of(const Setting& s, const Correlation& c, const Config& config, bool cold) {
  // The sweep is cut down to the block, so this would repeat the candidate with a sweep of 64.
  if (config[kSweep] > 64 && config[kNc] <= 64 && config[kNc] < c.features) return std::nullopt;
  if (BSource(config[kBSource]) == BSource::direct && !readable_in_place(c, s.arithmetic, kKind)) return std::nullopt;
  return dense_cycles(s, c, kKind, config, cold);
}

template <MicrokernelKind kKind>
std::unique_ptr<Pass> build(const Setting& s, const Correlation& c, const Config& config) {
  return make_dense_pass(s, c, kKind, config);
}

template <MicrokernelKind kKind>
std::string dense_format(const Setting& s, const Correlation& c, const Config& config) {
  if (kKind == MicrokernelKind::dot_product) return "columns";
  const Blocking blocking(c, s.arithmetic, microkernel_set(kKind, s.arithmetic, s.machine.isa), config);
  std::string panels = fmt::format("{}x{}", blocking.kc, blocking.nr);
  if (kKind == MicrokernelKind::outer_product)
    return s.arithmetic == Arithmetic::byte_pairs ? panels + ",marked" : panels;
  // Each block of columns is balanced by itself. The number of such blocks depends on the rows, so a format with
  // several suits only one size.
  return fmt::format("{},balanced{}x{}", panels, blocking.column_blocks > 1 ? blocking.rows : 0,
                     blocking.column_blocks);
}

template <MicrokernelKind kKind>
void describe_dense(const Setting& s, const Correlation& c, const Config& config, Description& description) {
  const Blocking blocking(c, s.arithmetic, microkernel_set(kKind, s.arithmetic, s.machine.isa), config);
  description.insert(
      description.end(),
      {blocking.width, blocking.row_blocks, blocking.column_blocks,
       std::min(blocking.sweep, ceil_div(blocking.panels, blocking.column_blocks)), blocking.kc, blocking.splits,
       blocking.threads, blocking.pack_a || blocking.pad_lines ? 1 : 0, config[kBSource], blocking.row_tiles,
       blocking.columns_outer && (blocking.groups > 1 || std::min(blocking.row_blocks, blocking.column_blocks) > 1)
           ? 1
           : 0});
  blocking.microkernel.describe(description);
}

template <Operation kOperation>
std::optional<KnobSpace> outer_product_space(const Setting& s, const Correlation& c) {
  if (s.problem.op != kOperation) return std::nullopt;
  return dense_space(s, c, MicrokernelKind::outer_product);
}

std::optional<KnobSpace> dot_product_space(const Setting& s, const Correlation& c) {
  if ((s.arithmetic != Arithmetic::f32 && s.arithmetic != Arithmetic::f64) || c.a_channel != 1 ||
      c.is_filter_gradient())
    return std::nullopt;
  const int64_t lanes = microkernel_set(MicrokernelKind::dot_product, s.arithmetic, s.machine.isa).lanes;
  const bool wasted_lanes = c.features * 10 < round_up(c.features, lanes) * 9;
  const bool spares_packing =
      !s.problem.const_b && readable_in_place(c, s.arithmetic, MicrokernelKind::dot_product) && c.pixels() <= 64;
  if (!wasted_lanes && !spares_packing && c.pixels() > 2) return std::nullopt;
  return dense_space(s, c, MicrokernelKind::dot_product);
}

std::optional<KnobSpace> paired_space(const Setting& s, const Correlation& c) {
  // Integers must be exact. Below these sizes, balancing costs more than pairing saves.
  if (s.arithmetic != Arithmetic::f32 || s.problem.acc == Type::s32 || (c.a_channel != 1 && !c.column_major()))
    return std::nullopt;
  if (c.features <= 16 || c.terms() < 16 || c.pixels() < (s.problem.const_b ? 8 : 32)) return std::nullopt;
  return dense_space(s, c, MicrokernelKind::paired);
}

}  // namespace

Algorithm implicit_algorithm() {
  return {{"implicit", "convolution as a matrix product, with no im2col buffer", "1"},
          kMostInAWord,
          outer_product_space<Operation::conv>,
          cost_of<MicrokernelKind::outer_product>,
          build<MicrokernelKind::outer_product>,
          dense_format<MicrokernelKind::outer_product>,
          describe_dense<MicrokernelKind::outer_product>,
          nullptr,
          Operation::conv};
}

Algorithm gemm_algorithm() {
  return {{"gemm", "matrix product, with B packed or read in place", "1"},
          kMostInAWord,
          outer_product_space<Operation::gemm>,
          cost_of<MicrokernelKind::outer_product>,
          build<MicrokernelKind::outer_product>,
          dense_format<MicrokernelKind::outer_product>,
          describe_dense<MicrokernelKind::outer_product>,
          nullptr,
          Operation::gemm};
}

Algorithm paired_algorithm() {
  return {{.name = "paired",
           .summary = "Winograd's inner product, which moves a third of the work to the adders",
           .version = "1",
           .notes = kWinograd | kFastMath,
           .exact = false},
          1,
          paired_space,
          cost_of<MicrokernelKind::paired>,
          build<MicrokernelKind::paired>,
          dense_format<MicrokernelKind::paired>,
          describe_dense<MicrokernelKind::paired>,
          &Machine::spare_adders};
}

Algorithm dot_algorithm() {
  return {{"dot", "dot products along the sum, for few rows or few output channels", "1"},
          1,
          dot_product_space,
          cost_of<MicrokernelKind::dot_product>,
          build<MicrokernelKind::dot_product>,
          dense_format<MicrokernelKind::dot_product>,
          describe_dense<MicrokernelKind::dot_product>};
}

}  // namespace hone::impl::cpu
