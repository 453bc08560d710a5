#include "backends/cpu/engines/dense/blocking.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/pack/padded_lines.h"

namespace hone::impl::cpu {

Blocking::Blocking(const Correlation& c, Arithmetic arithmetic, const MicrokernelSet& set, const Config& config)
    : BlockingOfB{},
      microkernel(config, kFirstOfMicrokernel),
      rows(c.pixels()),
      row_tiles(ceil_div(rows, microkernel.max_mr(set, config[kWidth],
                                                  c.axes[kX].stride * c.axes[kX].a_pitch * element_bytes(arithmetic)))),
      row_blocks(std::min(row_tiles, ceil_div(rows, config[kMc]))),
      threads(config[kThreads]),
      pack_a(config[kASource] != 0 && c.column_major()),
      pad_lines(config[kASource] != 0 && PaddedLines::suit(c, arithmetic)) {
  groups = c.groups;
  columns = c.features;
  depth = c.terms() / elements_per_word(arithmetic);
  width = config[kWidth];
  nr = width * set.unit;
  panels = ceil_div(columns, nr);
  column_blocks = std::min(panels, ceil_div(columns, config[kNc]));
  b_source = static_cast<BSource>(config[kBSource]);
  sweep = std::max<int64_t>(1, ceil_div(config[kSweep], nr));
  // Every thread can keep a small B in its own cache. Then it counts that a thread which takes rows leaves its part of
  // D where the next layer of a network wants it.
  constexpr int64_t kSmallB = 64 << 10;
  const int64_t b_words = columns * depth,
                by_rows = c.inputs() * c.channels + (b_words <= kSmallB ? rows * columns : 0);
  columns_outer = (b_words > by_rows) != (config[kOrder] != 0);
  groups_inner = !columns_outer && c.d_group == c.features;

  // Whole cache lines of A, and whole unrolled steps, unless a shorter block is asked for.
  const int64_t depth_unit = set.paired ? 48 : std::min<int64_t>(16, config[kKc]);
  const int64_t wanted_blocks = round_up(ceil_div(depth, config[kKc]), config[kSplit]);
  kc = std::min(depth, round_up(ceil_div(depth, wanted_blocks), depth_unit));
  depth_blocks = ceil_div(depth, kc);
  splits = std::min(config[kSplit], depth_blocks);
  int64_t& adjusted = column_blocks > 1 && (row_blocks == 1 || columns_outer) ? column_blocks : row_blocks;
  const int64_t most = &adjusted == &column_blocks ? panels : row_tiles;
  while (tasks() > 1 && tasks() % threads != 0 && tasks() < kManyTasks * threads && adjusted < most) ++adjusted;
}

Blocking::Task Blocking::task(int64_t index) const {
  if (tasks() == 1) return {0, 0, 0, 0, {0, rows}, {0, row_tiles}, {0, panels}, {0, depth_blocks}};
  const auto take = [&](int64_t count) { return count == 1 ? 0 : std::exchange(index, index / count) % count; };
  const int64_t inner_group = groups_inner ? take(groups) : 0;
  int64_t row_block = columns_outer ? take(row_blocks) : 0;
  const int64_t column_block = take(column_blocks);
  if (!columns_outer) row_block = take(row_blocks);
  const int64_t split = take(splits);
  const Range own = share_of(row_tiles, row_blocks, row_block);
  return {groups_inner ? inner_group : index,
          row_block,
          column_block,
          split,
          {share_of(rows, row_tiles, own.begin).begin, share_of(rows, row_tiles, own.end).begin},
          own,
          share_of(panels, column_blocks, column_block),
          share_of(depth_blocks, splits, split)};
}

}  // namespace hone::impl::cpu
