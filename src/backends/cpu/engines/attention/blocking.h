// How `flash` divides attention into tasks, panels and blocks of keys.
//
// A task takes a block of a group's rows through one split of the keys, a block of keys at a time. With several splits,
// each leaves its running softmax in the workspace, and these are then merged in a fixed order.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "backends/cpu/engines/attention/heads.h"
#include "engine/knobs.h"

namespace hone::impl::cpu {

// The knobs, by their place in a Config. Tags name them as follows.
//   lanes        Whether vectors lie along the `queries` (panel_walk.h) or along the `features` (row_walk.h).
//   width        The vectors of queries in a register tile.
//   rows, keys   The queries of a task, and the keys of a block.
//   splits       The tasks among which a head's keys are divided, where there are too few heads for the threads.
//   copy         Whether a block of K and V is copied first, which helps if its tokens lie far apart. A panel's blocks
//                of 16-bit types are always converted.
//   threads      The most threads that take tasks.
//   prefetch     A FlashPrefetch, for `lanes=features`.
enum FlashKnob {
  kFlashLanes,
  kFlashWidth,
  kFlashRows,
  kFlashKeys,
  kFlashSplits,
  kFlashCopy,
  kFlashThreads,
  kFlashPrefetch
};

// For a few queries: whether the values are prefetched while their keys are scored, and also the next keys after that.
enum class FlashPrefetch { none, values, both };

struct FlashBlocking {
  // Every register tile of a panel divides this many keys.
  static constexpr int64_t kKeyUnit = 24;

  bool panels;    // Whether vectors lie along the queries. If not, each row is a panel by itself.
  int64_t lanes;  // Of a vector.
  int64_t rows;   // Of a group.
  int64_t units;  // Vectors of rows, or single rows.
  int64_t panel_count, row_blocks, splits, key_block;
  bool copies;  // Whether each block of K and V is first copied, and converted to the type of the sums.
  FlashPrefetch prefetch;
  int64_t tasks, threads;

  FlashBlocking(const AttentionLayout& layout, int64_t vector_lanes, const Config& config);

  int64_t widest_panel() const { return ceil_div(units, panel_count); }
  int64_t most_panels() const { return ceil_div(panel_count, row_blocks); }
  Range panels_of(int64_t row_block) const { return share_of(panel_count, row_blocks, row_block); }
  Range units_of(int64_t panel) const { return share_of(units, panel_count, panel); }
};

// In cycles.
double flash_cycles(const Machine& machine, const AttentionLayout& layout, const FlashBlocking& blocking);

}  // namespace hone::impl::cpu
