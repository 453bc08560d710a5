#include "backends/cpu/engines/attention/blocking.h"

#include <algorithm>

#include "backends/cpu/engines/cost.h"
#include "ops/attention/attention.h"

namespace hone::impl::cpu {
namespace {

// In cycles, beside the multiply-adds.
constexpr double kExponential = 5.5;  // For a vector of scores: its maximum, its exponential and its sum.
constexpr double kTranspose = 0.35;   // For an element.
constexpr double kAcrossLanes = 1.5;  // To add up the lanes of one dot product.
constexpr double kTileEnds = 25;      // To enter a register tile's loop and to leave it.
constexpr double kMaskRow = 20;       // To start on a row of the mask, which the hardware has not prefetched.
constexpr double kStartOfSplit =
    1000;                           // For the prefetchers to find a new part of K and V, and to hand over its result.
constexpr double kBlockEnds = 100;  // To take a block of keys into the running softmax of a panel or of a row.

double panel_cycles(const Machine& machine, const AttentionLayout& layout, const FlashBlocking& b) {
  const AttentionShape& s = layout.shape;
  const double word = layout.q.type == Type::f64 ? 8 : 4, features = double(s.features + s.value_features);
  const double width = double(b.units) / double(b.panel_count), nr = width * double(b.lanes);
  const auto widest = b.widest_panel();
  const auto mr = double(std::min<int64_t>(8, (machine.registers() - 1 - widest) / widest));
  // With `causal`, a panel goes as far as its last query sees.
  const double keys = std::min(double(layout.keys()), visible_scores(s) / double(s.queries) + (s.causal ? nr / 2 : 0));
  const auto block = double(b.key_block);
  const double blocks = keys / block + 0.5 * double(b.splits);

  double each_key =
      (features * step_cycles(machine, mr, width) + kTileEnds) / mr + width * machine.vector_cycles * kExponential;
  if (s.mask_queries) each_key += nr * kTranspose;
  // The panel's queries are read for each tile of keys, and its weights for each tile of V's features.
  const auto reread_panel = [&](double rows) { return reread(machine, 1.5 * rows * nr * word) * nr * word / mr; };
  each_key += double(s.features) * reread_panel(double(s.features)) + double(s.value_features) * reread_panel(block);
  // A tile reads only a part of a cache line of each value, and the next tile finds the line in L1 only if it stays.
  const int64_t v_pitch = b.copies ? spread_bytes(s.value_features * int64_t(word)) : layout.v.token;
  const int64_t k_pitch = b.copies ? s.features * int64_t(word) : layout.k.token;
  each_key +=
      double(s.value_features) / mr * kCacheLine * reread(machine, strided_footprint(block, kCacheLine, v_pitch));
  const auto panels = double(b.most_panels());
  each_key += features * word *
              reread(machine, strided_footprint(block, double(s.features) * word, k_pitch) +
                                  strided_footprint(block, double(s.value_features) * word, v_pitch) +
                                  panels * nr * features * word);
  each_key += features * word * (kFromL3 + (b.copies ? kCopy : 0)) * double(b.row_blocks) / double(b.panel_count);

  const double each_block =
      kBlockEnds + double(s.value_features) * (kTileEnds / mr + width) + (s.mask_queries ? nr * kMaskRow : 0);
  return double(b.panel_count) *
         (keys * each_key + blocks * each_block + double(b.splits) * nr * features * kTranspose);
}

double few_rows_cycles(const Machine& machine, const AttentionLayout& layout, const FlashBlocking& b) {
  const AttentionShape& s = layout.shape;
  const auto keys = double(layout.keys()), rows = double(b.rows), block = double(b.key_block);
  const auto vectors = double(ceil_div(s.features, b.lanes) + ceil_div(s.value_features, b.lanes));
  const auto value_bytes = double(s.value_features * layout.v.element);
  // These tiles load more for each multiply-add than those of a panel do.
  const double each_score = machine.vector_cycles * (0.75 * vectors + kAcrossLanes + kExponential / double(b.lanes)) +
                            value_bytes * reread(machine, strided_footprint(block, value_bytes, layout.v.token));
  const double streamed = double((s.features + s.value_features) * layout.k.element * b.row_blocks) * kFromL3;
  return keys * (rows * each_score + streamed) + rows * (keys / block + double(b.splits)) * (kBlockEnds + vectors);
}

}  // namespace

FlashBlocking::FlashBlocking(const AttentionLayout& layout, int64_t vector_lanes, const Config& config)
    : panels(config[kFlashLanes] == 0),
      lanes(vector_lanes),
      rows(std::max<int64_t>(layout.rows(), 1)),
      units(panels ? ceil_div(rows, lanes) : rows),
      panel_count(panels ? ceil_div(units, config[kFlashWidth]) : rows),
      row_blocks(std::min(panel_count, ceil_div(rows, config[kFlashRows]))),
      splits(std::clamp<int64_t>(layout.keys() / kKeyUnit, 1, config[kFlashSplits])),
      copies(panels && (config[kFlashCopy] != 0 || layout.k.element < kFloat)),
      prefetch(panels ? FlashPrefetch::none : FlashPrefetch(config[kFlashPrefetch])),
      tasks(layout.rows() == 0 || layout.keys() == 0 ? 0 : layout.groups() * row_blocks * splits),
      threads(std::clamp<int64_t>(tasks, 1, config[kFlashThreads])) {
  const int64_t keys = std::max<int64_t>(ceil_div(layout.keys(), splits), 1);
  key_block = std::min(keys, round_up(ceil_div(keys, ceil_div(keys, config[kFlashKeys])), kKeyUnit));
}

double flash_cycles(const Machine& machine, const AttentionLayout& layout, const FlashBlocking& b) {
  if (b.tasks == 0) return kTask;
  const double work = double(layout.groups()) * (b.panels ? panel_cycles : few_rows_cycles)(machine, layout, b);
  double cycles = parallel_cycles(work, b.tasks, b.threads);
  // The tasks of a causal head differ in length, and so end less evenly.
  if (layout.shape.causal && b.threads > 1) cycles += work / double(b.tasks) / 4;
  if (b.splits == 1) return cycles;
  const auto merged = double(layout.groups() * b.rows);
  return cycles + double(b.tasks) * kStartOfSplit / double(b.threads) +
         merged * (kBlockEnds + double(b.splits * layout.shape.value_features) * kFloat * kCopy);
}

}  // namespace hone::impl::cpu
