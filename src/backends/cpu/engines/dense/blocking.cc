#include "backends/cpu/engines/dense/blocking.h"

#include "backends/cpu/pack/padded_lines.h"

namespace hone::impl::cpu {

Blocking::Blocking(const Correlation& c, Arithmetic arithmetic, const TileSet& set, const Config& config)
    : groups(c.groups),
      rows(c.pixels()),
      columns(c.features),
      depth(c.terms() / elements_per_word(arithmetic)),
      width(config[kWidth]),
      panel(width * set.unit),
      tiles(ceil_div(rows, set.most_rows[width])),
      panels(ceil_div(columns, panel)),
      row_blocks(std::min(tiles, ceil_div(rows, config[kRows]))),
      column_blocks(std::min(panels, ceil_div(columns, config[kColumns]))),
      sweep(std::max<int64_t>(1, ceil_div(config[kSweep], panel))),
      threads(config[kThreads]),
      copy_a(config[kASource] != 0 && c.column_major()),
      pad_lines(config[kASource] != 0 && PaddedLines::suit(c, arithmetic)),
      b_source(static_cast<BSource>(config[kBSource])),
      columns_outer(columns * depth > c.inputs() * c.channels),
      groups_inner(!columns_outer && c.d_group == c.features) {
  const int64_t depth_unit = set.paired ? 48 : 16;  // Whole cache lines of A, and whole unrolled steps.
  const int64_t wanted_blocks = round_up(ceil_div(depth, config[kDepth]), config[kSplit]);
  depth_block = std::min(depth, round_up(ceil_div(depth, wanted_blocks), depth_unit));
  depth_blocks = ceil_div(depth, depth_block);
  splits = std::min(config[kSplit], depth_blocks);
  int64_t& adjusted = column_blocks > 1 && (row_blocks == 1 || columns_outer) ? column_blocks : row_blocks;
  const int64_t most = &adjusted == &column_blocks ? panels : tiles;
  while (tasks() > 1 && tasks() % threads != 0 && tasks() < kManyTasks * threads && adjusted < most) ++adjusted;
}

Blocking::Task Blocking::task(int64_t index) const {
  if (tasks() == 1) return {0, 0, 0, 0, {0, rows}, {0, tiles}, {0, panels}, {0, depth_blocks}};
  const auto take = [&](int64_t count) { return count == 1 ? 0 : std::exchange(index, index / count) % count; };
  const int64_t inner_group = groups_inner ? take(groups) : 0;
  int64_t row_block = columns_outer ? take(row_blocks) : 0;
  const int64_t column_block = take(column_blocks);
  if (!columns_outer) row_block = take(row_blocks);
  const int64_t split = take(splits);
  const Range own = share_of(tiles, row_blocks, row_block);
  return {groups_inner ? inner_group : index,
          row_block,
          column_block,
          split,
          {share_of(rows, tiles, own.begin).begin, share_of(rows, tiles, own.end).begin},
          own,
          share_of(panels, column_blocks, column_block),
          share_of(depth_blocks, splits, split)};
}

}  // namespace hone::impl::cpu
