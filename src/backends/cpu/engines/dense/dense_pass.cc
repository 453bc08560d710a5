#include "backends/cpu/engines/dense/dense_pass.h"

#include <span>

#include "backends/cpu/engines/dense/balanced_rows.h"
#include "backends/cpu/engines/dense/columns.h"
#include "backends/cpu/pack/padded_lines.h"

namespace hone::impl::cpu {
namespace {

class DensePass final : public Pass {
 public:
  DensePass(const Setting& setting, const Correlation& c, TileKind kind, const Config& config)
      : c_(c),
        set_(tile_set(kind, setting.arithmetic, setting.machine.isa)),
        movers_(movers(setting.machine.isa)),
        cut_(c, setting.arithmetic, set_, config),
        word_(word_bytes(setting.arithmetic)),
        element_(element_bytes(setting.arithmetic)),
        padded_columns_(round_up(cut_.columns, set_.unit)),
        lister_(setting, c, ceil_div(cut_.tiles, cut_.row_blocks), cut_.depth_block, cut_.copy_a,
                kind == TileKind::across),
        columns_(setting, c, kind, cut_),
        shares_lists_(kind == TileKind::across && !cut_.pad_lines && lister_.shares_lists()) {
    const int64_t block_columns = ceil_div(cut_.panels, cut_.column_blocks) * cut_.panel;
    const int64_t block_rows = ceil_div(cut_.tiles, cut_.row_blocks) * set_.most_rows[cut_.width];
    if (set_.paired) balanced_.emplace(setting, c, cut_, block_rows);
    if (cut_.pad_lines) lines_.emplace(setting, c, block_rows, ceil_div(cut_.tiles, cut_.row_blocks));
    a_line_ = line_to_prefetch(c_.a_channel, block_rows, setting.machine.l2);
    if (cut_.b_source != BSource::whole && c_.windows().flat())
      b_line_ = line_to_prefetch(c_.b_channel, block_columns, setting.machine.l2);
    Regions scratch;
    scratch.add(lines_ ? lines_->scratch_bytes() : lister_.scratch_bytes());
    balanced_at_ = scratch.add(balanced_ ? balanced_->scratch_bytes() : 0);
    panels_at_ = scratch.add(columns_.scratch_bytes());
    const int64_t partial_row = (cut_.splits > 1 ? padded_columns_ : block_columns) * word_;
    partial_pitch_ = partial_row <= kCacheLine ? partial_row : spread_bytes(partial_row);
    partial_at_ = scratch.add(cut_.splits == 1 && cut_.depth_blocks > 1 ? block_rows * partial_pitch_ : 0);
    const double task_products = double(block_rows * block_columns) * double(cut_.depth);
    bundle_ = std::clamp<int64_t>(int64_t(kLeastProducts / task_products), 1, ceil_div(cut_.tasks(), 4 * cut_.threads));
    if (cut_.groups_inner && cut_.groups > 1)
      bundle_ = std::max(bundle_, std::min(cut_.groups, cut_.tasks() / (2 * cut_.threads)));
    needs_ = {.threads = cut_.threads,
              .packed = columns_.packed_bytes(),
              .shared = cut_.splits > 1 ? cut_.splits * split_bytes() : 0,
              .scratch = scratch.size(),
              .total_rows = total_row(cut_.groups - 1, row_parts() - 1) + 1};
  }

  void pack(const std::byte* b, std::byte* packed, const Resources& resources) const override {
    columns_.pack(b, packed, resources.team);
  }

  void run(const Operands& operands, const Resources& resources) const override {
    const int64_t tasks = cut_.tasks();
    resources.team.for_each(bundle_ == 1 ? tasks : ceil_div(tasks, bundle_), [&](int64_t bundle, int64_t worker) {
      const Range own = block_of(tasks, bundle_, bundle);
      Listed listed;
      for (int64_t index = own.begin; index < own.end; ++index) {
        run_task(index, operands, resources.shared, resources.scratch_of(worker), listed);
      }
    });
    if (cut_.splits == 1) return;
    resources.team.for_each(cut_.groups * row_parts(),
                            [&](int64_t index, int64_t /*worker*/) { join(index, operands, resources.shared); });
  }

 private:
  static constexpr int64_t kRowsToJoin = 16;
  static constexpr double kLeastProducts = 1e5;  // Tasks smaller than this are claimed several at a time.

  // A few panels and the row tiles that run across them.
  struct Sweep {
    Tile full, narrow;  // The whole panels, and a last one that is not.
    int64_t narrow_width;
    std::span<const RowTile> rows;
    int64_t tiles, depth;
    bool first;  // Of its depth block: A has yet to be read.
    const float* factors;
    std::span<const std::byte> next_a, next_b;
  };

  // The row tiles that a worker's scratch holds.
  struct Listed {
    std::array<int64_t, 3> key{-1};  // Group, block of rows, depth block.
    std::span<const RowTile> tiles;
  };

  static std::span<const std::byte> lines_of(const std::byte* matrix, Range words, int64_t line) {
    return {matrix + words.begin * line, size_t(words.size() * line)};
  }

  // Where a matrix has a line for each word of the sum, a depth block is one piece of memory. It is worth prefetching
  // if a task reads much of each line. This is the bytes in a line, or 0 if not.
  int64_t line_to_prefetch(int64_t pitch, int64_t used, int64_t l2) const {
    const bool worthwhile = c_.taps() == 1 && element_ == word_ && pitch > 1 && pitch <= 2 * used;
    return worthwhile && pitch * word_ * cut_.depth_block <= l2 / 2 ? pitch * word_ : 0;
  }

  // The parts of a group's rows that are finished by different tasks.
  int64_t row_parts() const { return cut_.splits > 1 ? ceil_div(cut_.rows, kRowsToJoin) : cut_.row_blocks; }
  // Groups that have channels of their own share their rows of totals.
  int64_t total_row(int64_t group, int64_t part) const { return (c_.bias_group != 0 ? 0 : group * row_parts()) + part; }

  int64_t split_bytes() const { return cut_.groups * cut_.rows * partial_pitch_; }

  std::span<const RowTile> list(const std::byte* a, const Blocking::Task& task, int64_t block, std::byte* scratch,
                                Listed& listed) const {
    const int64_t group = shares_lists_ ? 0 : task.group, count = task.tiles.size();
    const std::array key{group, task.row_block, block};
    if (std::exchange(listed.key, key) != key) {
      listed.tiles = lines_ ? lines_->list(a, group, task.rows, count, cut_.depth_of(block), scratch)
                            : lister_.list(a, group, task.rows, count, cut_.depth_of(block), scratch);
    }
    return listed.tiles;
  }

  void run_task(int64_t index, const Operands& operands, std::byte* shared, std::byte* scratch, Listed& listed) const {
    const Blocking::Task task = cut_.task(index);
    const Output output = operands.output_for(cut_.splits > 1 ? 0 : total_row(task.group, task.row_block));
    std::byte* partial = scratch + partial_at_ - task.panels.begin * cut_.panel * word_;
    if (cut_.splits > 1)
      partial = shared + task.split * split_bytes() + (task.group * cut_.rows + task.rows.begin) * partial_pitch_;
    for (int64_t block = task.depth_blocks.begin; block < task.depth_blocks.end; ++block) {
      const Range depth = cut_.depth_of(block);
      Sweep sweep;
      sweep.tiles = task.tiles.size();
      sweep.depth = depth.size();
      sweep.factors = columns_.open(operands.b, task, block, scratch + panels_at_);
      sweep.rows = list(operands.a, task, block, scratch, listed);
      if (balanced_) balanced_->open(sweep.rows, scratch + balanced_at_);
      const Range later = block + 1 < task.depth_blocks.end ? cut_.depth_of(block + 1) : Range{0, 0};
      const std::span later_a = lines_of(operands.a + task.group * c_.a_group * word_, later, a_line_);
      const std::span later_b = lines_of(operands.b + task.group * c_.b_group * word_, later, b_line_);
      const auto prepare = [&](Tile& tile, Range columns, int64_t width) {
        tile.columns = columns.size();
        if (tile.columns == 0) return;
        tile.a_offset = shares_lists_ ? lister_.group_offset(task.group) : 0;
        tile.a_step = lister_.a_step();
        tile.a_places = lines_ ? lines_->places() + depth.begin : nullptr;
        tile.partial = partial + columns.begin * word_;
        tile.partial_pitch = partial_pitch_;
        tile.add_partial = block > task.depth_blocks.begin;
        tile.output = cut_.splits == 1 && block + 1 == task.depth_blocks.end ? &output : nullptr;
        tile.column = task.group * c_.d_group + columns.begin;
        tile.channel = task.group * c_.bias_group + columns.begin;
        columns_.point(tile, operands.b, task, block, columns, width, scratch + panels_at_);
        tile.next_a = tile.next_b = {tile.b, 0};
      };
      for (int64_t first = task.panels.begin; first < task.panels.end; first += cut_.sweep) {
        const Range columns = cut_.columns_of({first, std::min(task.panels.end, first + cut_.sweep)});
        const int64_t rest = columns.end == cut_.columns ? cut_.columns % cut_.panel : 0;
        sweep.narrow_width = rest == 0 ? 0 : ceil_div(rest, set_.unit);
        sweep.first = first == task.panels.begin;
        const auto share = [&](std::span<const std::byte> all) {
          const Range part = share_of(std::ssize(all), ceil_div(task.panels.size(), cut_.sweep),
                                      (first - task.panels.begin) / cut_.sweep);
          return all.subspan(part.begin, part.size());
        };
        sweep.next_a = share(later_a);
        sweep.next_b = later_b.empty() ? columns_.sweep_after(operands.b, index, task, block, first) : share(later_b);
        prepare(sweep.full, {columns.begin, columns.end - rest}, cut_.width);
        prepare(sweep.narrow, {columns.end - rest, columns.end}, sweep.narrow_width);
        run_sweep(sweep, scratch + balanced_at_);
      }
    }
  }

  // The row tiles prefetch the next sweep's B, and each the A of the tile after it.
  void run_sweep(Sweep& sweep, std::byte* balanced) const {
    Tile& main = sweep.full.columns > 0 ? sweep.full : sweep.narrow;
    const int64_t words = ceil_div(main.columns, cut_.panel) * sweep.depth;
    const std::span next = sweep.next_b;
    // Prefetching costs the same at any pace, so the first few tiles do it all if that does not saturate the memory.
    constexpr int64_t kEasyPace = 10;
    const int64_t even_pace = ceil_div(std::ssize(next), sweep.tiles * words);
    if (!next.empty()) main.next_b = {next.data(), std::max(even_pace, std::min(kEasyPace, std::ssize(next) / words))};
    const int64_t a_step =
        sweep.first && !lines_ ? ceil_div(lister_.streamed_bytes() * set_.most_rows[cut_.width], words) : 0;
    if (!sweep.next_a.empty())
      main.next_a = {sweep.next_a.data(), ceil_div(std::ssize(sweep.next_a), sweep.tiles * words)};
    const Axis& x = c_.axes[kX];
    const int64_t a_pitch = lines_ ? lines_->step() : x.a_pitch * element_;
    Segment segment;
    int64_t first_row = 0;
    for (const RowTile& row : sweep.rows) {
      if (balanced_)
        segment = balanced_->rows(row, first_row, sweep.depth, sweep.first ? sweep.factors : nullptr, balanced);
      first_row += row.rows;
      for (Tile* tile : {&sweep.full, &sweep.narrow}) {
        tile->segments = balanced_ ? &segment : row.segments;
        tile->segment_count = row.segment_count;
        tile->offsets = row.offsets.data();
      }
      const auto move_on = [&](Tile& tile, int64_t pixels) {
        tile.a_offset += pixels * a_pitch;
        tile.column += pixels * x.d_pitch;
      };
      const auto call = [&](Tile& tile, int64_t width, bool last) {
        if (tile.columns == 0) return;
        set_.run[width][row.rows](tile);
        tile.partial += row.rows * partial_pitch_;
        move_on(tile, row.rows * (last ? 1 - row.repeats : 1));
      };
      for (int64_t repeat = 0; repeat < row.repeats; ++repeat) {
        if (a_step > 0 && row.segment_count > 0) {
          const Segment& last = row.segments[row.segment_count - 1];
          main.next_a = {last.rows[row.rows - 1] + main.a_offset + last.length * word_, a_step};
        }
        call(sweep.full, cut_.width, repeat + 1 == row.repeats);
        call(sweep.narrow, sweep.narrow_width, repeat + 1 == row.repeats);
        main.next_a.next += main.next_a.step * words;
        main.next_b.next += main.next_b.step * words;
        if (main.next_b.next >= next.data() + next.size()) main.next_b = {main.b, 0};
      }
    }
  }

  // Adds up the splits of a few rows, always in the same order, and finishes them.
  void join(int64_t index, const Operands& operands, std::byte* shared) const {
    const int64_t parts = row_parts(), group = index / parts;
    const Range rows = block_of(cut_.rows, kRowsToJoin, index % parts);
    std::byte* sums = shared + (group * cut_.rows + rows.begin) * partial_pitch_;
    for (int64_t split = 1; split < cut_.splits; ++split) {
      movers_.add({sums + split * split_bytes(), partial_pitch_, sums, partial_pitch_, rows.size(), padded_columns_},
                  operands.output.sum_type);
    }
    std::array<int64_t, kRowsToJoin> offsets{};
    for (int64_t r = 0; r < rows.size(); ++r) offsets[r] = c_.d_offset(rows.begin + r);
    operands.output_for(total_row(group, index % parts))
        .finish({sums, partial_pitch_ / word_, rows.size(), cut_.columns, offsets.data(), group * c_.d_group,
                 group * c_.bias_group});
  }

  const Correlation c_;
  const TileSet& set_;
  const Movers& movers_;
  const Blocking cut_;
  const int64_t word_, element_, padded_columns_;
  const RowLister lister_;
  const ColumnSource columns_;
  const bool shares_lists_;
  std::optional<PaddedLines> lines_;  // In place of the lister.
  std::optional<BalancedRows> balanced_;
  int64_t balanced_at_, panels_at_, partial_at_, partial_pitch_, bundle_, a_line_, b_line_ = 0;
};

}  // namespace

std::unique_ptr<Pass> make_dense_pass(const Setting& setting, const Correlation& correlation, TileKind kind,
                                      const Config& config) {
  return std::make_unique<DensePass>(setting, correlation, kind, config);
}

}  // namespace hone::impl::cpu
