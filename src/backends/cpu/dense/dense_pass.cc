#include "backends/cpu/dense/dense_pass.h"

#include <span>

#include "backends/cpu/dense/panels.h"
#include "backends/cpu/dense/rows.h"
#include "problem/fail.h"

namespace hone::impl::cpu {
namespace {

class DensePass final : public Pass {
 public:
  DensePass(const Setting& setting, const Correlation& c, TileKind kind, const Config& config)
      : c_(c),
        along_(kind == TileKind::along),
        set_(tile_set(kind, setting.arithmetic, setting.machine.isa)),
        movers_(movers(setting.machine.isa)),
        cut_(c, setting.arithmetic, set_, config),
        word_(word_bytes(setting.arithmetic)),
        padded_columns_(round_up(cut_.columns, set_.unit)),
        lister_(setting, c, ceil_div(cut_.tiles, cut_.row_blocks), cut_.depth_block, cut_.copy_a),
        packer_(setting, c, set_.lanes, cut_.panel) {
    const int64_t block_columns = ceil_div(cut_.panels, cut_.column_blocks) * cut_.panel;
    const int64_t block_rows = ceil_div(cut_.tiles, cut_.row_blocks) * set_.most_rows[cut_.width];
    Regions scratch;
    scratch.add(lister_.scratch_bytes());
    // Of a B that is read in place, only a last panel that ends within a vector is packed.
    const int64_t ragged_columns = cut_.b_source == BSource::direct && padded_columns_ > cut_.columns ? cut_.panel : 0;
    panels_at_ =
        scratch.add((cut_.b_source == BSource::block ? block_columns : ragged_columns) * cut_.depth_block * word_);
    partial_pitch_ = odd_lines((cut_.splits > 1 ? padded_columns_ : block_columns) * word_);
    partial_at_ = scratch.add(cut_.splits == 1 && cut_.depth_blocks > 1 ? block_rows * partial_pitch_ : 0);
    const double task_products = double(block_rows * block_columns) * double(cut_.depth);
    bundle_ = std::clamp<int64_t>(int64_t(kLeastProducts / task_products), 1, ceil_div(cut_.tasks(), 4 * cut_.threads));
    needs_.threads = cut_.threads;
    needs_.scratch = scratch.size();
    needs_.shared = cut_.splits > 1 ? cut_.splits * split_bytes() : 0;
    needs_.total_rows = cut_.groups * (cut_.splits > 1 ? ceil_div(cut_.rows, kRowsToJoin) : cut_.row_blocks);
    if (cut_.b_source != BSource::whole) return;
    needs_.packed = cut_.groups * cut_.depth * padded_columns_ * word_;
    needs_.format = along_ ? "columns" : fmt::format("panels {}x{}", cut_.depth_block, cut_.panel);
  }

  void pack(const std::byte* b, std::byte* packed, const Resources& resources) const override {
    constexpr int64_t kPanelsAtOnce = 16;
    const int64_t blocks = along_ ? 1 : cut_.depth_blocks, parts = ceil_div(cut_.panels, kPanelsAtOnce);
    resources.team.for_each(cut_.groups * blocks * parts, [&](int64_t index, int64_t /*worker*/) {
      const int64_t group = index / parts / blocks;
      const Range depth = depth_of(index / parts % blocks),
                  panels = block_of(cut_.panels, kPanelsAtOnce, index % parts);
      const Range columns = cut_.columns_of(panels);
      if (!along_) return packer_.pack(b, group, depth, columns, packed + packed_offset(group, depth, columns.begin));
      for (int64_t j = columns.begin; j < columns.end; ++j)
        packer_.pack_column(b, group, j, packed + packed_offset(group, depth, j));
    });
  }

  void run(const Operands& operands, const Resources& resources) const override {
    const int64_t tasks = cut_.tasks();
    resources.team.for_each(bundle_ == 1 ? tasks : ceil_div(tasks, bundle_), [&](int64_t bundle, int64_t worker) {
      const Range own = block_of(tasks, bundle_, bundle);
      for (int64_t index = own.begin; index < own.end; ++index) {
        run_task(index, operands, resources.shared, resources.scratch_of(worker));
      }
    });
    if (cut_.splits == 1) return;
    resources.team.for_each(needs_.total_rows,
                            [&](int64_t index, int64_t /*worker*/) { join(index, operands, resources.shared); });
  }

 private:
  static constexpr int64_t kRowsToJoin = 16;
  static constexpr double kLeastProducts = 1e5;  // Tasks smaller than this are claimed several at a time.

  // A pitch that spreads rows over all the sets of a cache.
  static int64_t odd_lines(int64_t bytes) {
    return bytes <= kCacheLine ? bytes : (ceil_div(bytes, kCacheLine) | 1) * kCacheLine;
  }

  Range depth_of(int64_t block) const { return block_of(cut_.depth, cut_.depth_block, block); }
  int64_t split_bytes() const { return cut_.groups * cut_.rows * partial_pitch_; }

  int64_t packed_offset(int64_t group, Range depth, int64_t column) const {
    if (along_) return ((group * cut_.columns + column) * cut_.depth + depth.begin) * word_;
    return ((group * cut_.depth + depth.begin) * padded_columns_ + column * depth.size()) * word_;
  }

  // The part of a packed B that the sweep from panel `first` on reads.
  std::span<const std::byte> packed_sweep(const std::byte* b, const Blocking::Task& task, int64_t block,
                                          int64_t first) const {
    const Range depth = depth_of(block),
                columns = cut_.columns_of({first, std::min(task.panels.end, first + cut_.sweep)});
    return {b + packed_offset(task.group, depth, columns.begin), size_t(columns.size() * depth.size() * word_)};
  }

  std::span<const std::byte> sweep_after(const std::byte* b, int64_t index, const Blocking::Task& task, int64_t block,
                                         int64_t first) const {
    if (cut_.b_source != BSource::whole || (along_ && cut_.depth_blocks > 1)) return {};
    if (first + cut_.sweep < task.panels.end) return packed_sweep(b, task, block, first + cut_.sweep);
    if (block + 1 < task.depth_blocks.end) return packed_sweep(b, task, block + 1, task.panels.begin);
    if (index + 1 == cut_.tasks()) return {};
    const Blocking::Task next = cut_.task(index + 1);
    return packed_sweep(b, next, next.depth_blocks.begin, next.panels.begin);
  }

  // Points `tile` at the panels of `columns`, which all have `width` units.
  void find_b(Tile& tile, const std::byte* b, const Blocking::Task& task, Range depth, Range columns, int64_t width,
              std::byte* scratch) const {
    tile.b_step = along_ ? cut_.depth * word_ : width * set_.lanes * word_;
    tile.panel_pitch = (along_ ? width : depth.size()) * tile.b_step;
    if (cut_.b_source == BSource::whole) {
      tile.b = b + packed_offset(task.group, depth, columns.begin);
    } else if (cut_.b_source == BSource::block) {
      tile.b = scratch + (columns.begin - task.panels.begin * cut_.panel) * depth.size() * word_;
    } else if (columns.size() < width * set_.unit) {
      packer_.pack(b, task.group, depth, columns, scratch);
      tile.b = scratch;
    } else {
      tile.b = b + (task.group * c_.b_group + c_.b_origin + depth.begin * c_.b_channel + columns.begin * c_.b_feature) *
                       word_;
      tile.b_step = (along_ ? c_.b_feature : c_.b_channel) * word_;
      tile.panel_pitch = cut_.panel * c_.b_feature * word_;
    }
  }

  void run_task(int64_t index, const Operands& operands, std::byte* shared, std::byte* scratch) const {
    const Blocking::Task task = cut_.task(index);
    const Range task_columns = cut_.columns_of(task.panels);
    const Output output = operands.output_for(task.group * cut_.row_blocks + task.row_block);
    std::byte* partial = scratch + partial_at_ - task_columns.begin * word_;
    if (cut_.splits > 1)
      partial = shared + task.split * split_bytes() + (task.group * cut_.rows + task.rows.begin) * partial_pitch_;
    for (int64_t block = task.depth_blocks.begin; block < task.depth_blocks.end; ++block) {
      const Range depth = depth_of(block);
      const std::span rows(lister_.list(operands.a, task.group, task.rows, task.tiles.size(), depth, scratch),
                           task.tiles.size());
      if (cut_.b_source == BSource::block)
        packer_.pack(operands.b, task.group, depth, task_columns, scratch + panels_at_);
      const auto prepare = [&](Tile& tile, Range columns, int64_t width) {
        tile.a_step = lister_.a_step();
        tile.columns = columns.size();
        tile.partial = partial + columns.begin * word_;
        tile.partial_pitch = partial_pitch_;
        tile.add_partial = block > task.depth_blocks.begin;
        tile.output = cut_.splits == 1 && block + 1 == task.depth_blocks.end ? &output : nullptr;
        tile.column = task.group * c_.d_group + columns.begin;
        tile.channel = task.group * c_.bias_group + columns.begin;
        if (tile.columns > 0) find_b(tile, operands.b, task, depth, columns, width, scratch + panels_at_);
      };
      for (int64_t first = task.panels.begin; first < task.panels.end; first += cut_.sweep) {
        const Range columns = cut_.columns_of({first, std::min(task.panels.end, first + cut_.sweep)});
        const int64_t rest = columns.end == cut_.columns ? cut_.columns % cut_.panel : 0,
                      rest_width = ceil_div(rest, set_.unit);
        Tile full, narrow;
        prepare(full, {columns.begin, columns.end - rest}, cut_.width);
        prepare(narrow, {columns.end - rest, columns.end}, rest_width);
        run_sweep(rows, full, narrow, rest_width, depth.size(), sweep_after(operands.b, index, task, block, first));
      }
    }
  }

  // Each row tile prefetches an equal part of `next`.
  void run_sweep(std::span<const RowTile> rows, Tile& full, Tile& narrow, int64_t narrow_width, int64_t depth,
                 std::span<const std::byte> next) const {
    Tile& main = full.columns > 0 ? full : narrow;
    const int64_t words = ceil_div(main.columns, cut_.panel) * depth;
    narrow.lookahead = {main.b, 0};
    main.lookahead = {main.b, 0};
    if (!next.empty()) main.lookahead = {next.data(), ceil_div(std::ssize(next), std::ssize(rows) * words)};
    for (const RowTile& row : rows) {
      const auto call = [&](Tile& tile, int64_t width) {
        if (tile.columns == 0) return;
        tile.segments = row.segments;
        tile.segment_count = row.segment_count;
        tile.offsets = row.offsets.data();
        set_.run[width][row.rows](tile);
        tile.partial += row.rows * partial_pitch_;
      };
      call(full, cut_.width);
      call(narrow, narrow_width);
      main.lookahead.next += main.lookahead.step * words;
      if (main.lookahead.next >= next.data() + next.size()) main.lookahead = {main.b, 0};
    }
  }

  // Adds up the splits of a few rows, always in the same order, and finishes them.
  void join(int64_t index, const Operands& operands, std::byte* shared) const {
    const int64_t parts = ceil_div(cut_.rows, kRowsToJoin), group = index / parts;
    const Range rows = block_of(cut_.rows, kRowsToJoin, index % parts);
    std::byte* sums = shared + (group * cut_.rows + rows.begin) * partial_pitch_;
    for (int64_t split = 1; split < cut_.splits; ++split) {
      movers_.add({sums + split * split_bytes(), partial_pitch_, sums, partial_pitch_, rows.size(), padded_columns_},
                  operands.output.sum_type);
    }
    std::array<int64_t, kRowsToJoin> offsets{};
    for (int64_t r = 0; r < rows.size(); ++r) offsets[r] = c_.d_offset(rows.begin + r);
    operands.output_for(index).finish({sums, partial_pitch_ / word_, rows.size(), cut_.columns, offsets.data(),
                                       group * c_.d_group, group * c_.bias_group});
  }

  const Correlation c_;
  const bool along_;
  const TileSet& set_;
  const Movers& movers_;
  const Blocking cut_;
  const int64_t word_, padded_columns_;
  const RowLister lister_;
  const PanelPacker packer_;
  int64_t panels_at_, partial_at_, partial_pitch_, bundle_;
};

}  // namespace

std::unique_ptr<Pass> make_dense_pass(const Setting& setting, const Correlation& correlation, TileKind kind,
                                      const Config& config) {
  return std::make_unique<DensePass>(setting, correlation, kind, config);
}

}  // namespace hone::impl::cpu
