#include "backends/cpu/engines/dense/dense_pass.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "backends/cpu/pack/balanced_a.h"
#include "backends/cpu/pack/indirection.h"
#include "backends/cpu/pack/padded_lines.h"

namespace hone::impl::cpu {
namespace {

class DensePass final : public Pass {
 public:
  DensePass(const Setting& setting, const Correlation& c, MicrokernelKind kind, const Config& config)
      : c_(c),
        set_(microkernel_set(kind, setting.arithmetic, setting.machine.isa)),
        movers_(movers(setting.machine.isa)),
        blocking_(c, setting.arithmetic, set_, config),
        limits_{ceil_div(blocking_.row_tiles, blocking_.row_blocks), ceil_div(blocking_.rows, blocking_.row_tiles),
                blocking_.kc},
        word_(word_bytes(setting.arithmetic)),
        element_(element_bytes(setting.arithmetic)),
        padded_columns_(round_up(blocking_.columns, set_.unit)),
        d_row_offsets_(row_offsets(c.axes[kX].d_pitch)),
        indirection_(c, setting.arithmetic, setting.machine.isa, limits_, blocking_.pack_a),
        packed_b_(c, setting.arithmetic, setting.machine.isa, kind, blocking_),
        groups_share_rows_(kind == MicrokernelKind::outer_product && !blocking_.pad_lines &&
                           indirection_.serves_all_groups()) {
    const int64_t block_panels = ceil_div(blocking_.panels, blocking_.column_blocks);
    const int64_t mc = limits_.mc(), nc = block_panels * blocking_.nr;
    if (set_.paired) balanced_.emplace(c, setting.machine.isa, limits_, blocking_.sweep < block_panels);
    if (blocking_.pad_lines) lines_.emplace(c, setting.arithmetic, setting.machine.isa, limits_);
    a_line_ = line_to_prefetch(c_.a_channel, mc, setting.machine.l2);
    if (blocking_.b_source != BSource::whole && c_.windows().flat())
      b_line_ = line_to_prefetch(c_.b_channel, nc, setting.machine.l2);
    if (blocking_.columns >= blocking_.nr) full_ = microkernels_for(setting, kind, blocking_.nr);
    if (const int64_t rest = blocking_.columns % blocking_.nr; rest > 0) edge_ = microkernels_for(setting, kind, rest);
    Regions scratch;
    scratch.add(lines_ ? lines_->scratch_bytes() : indirection_.scratch_bytes());
    balanced_at_ = scratch.add(balanced_ ? balanced_->scratch_bytes() : 0);
    panels_at_ = scratch.add(packed_b_.scratch_bytes());
    const int64_t partial_row = (blocking_.splits > 1 ? padded_columns_ : nc) * word_;
    partial_pitch_ = partial_row <= kCacheLine ? partial_row : spread_bytes(partial_row);
    partial_at_ = scratch.add(blocking_.splits == 1 && blocking_.depth_blocks > 1 ? mc * partial_pitch_ : 0);
    const double task_products = double(mc * nc) * double(blocking_.depth);
    bundle_ = std::clamp<int64_t>(int64_t(kLeastProducts / task_products), 1,
                                  ceil_div(blocking_.tasks(), 4 * blocking_.threads));
    if (blocking_.groups_inner && blocking_.groups > 1)
      bundle_ = std::max(bundle_, std::min(blocking_.groups, blocking_.tasks() / (2 * blocking_.threads)));
    needs_ = {.threads = blocking_.threads,
              .packed = packed_b_.packed_bytes(),
              .shared = blocking_.splits > 1 ? blocking_.splits * split_bytes() : 0,
              .scratch = scratch.size(),
              .total_rows = total_row(blocking_.groups - 1, row_parts() - 1) + 1};
  }

  void pack(const std::byte* b, std::byte* packed, const Resources& resources) const override {
    packed_b_.pack(b, packed, resources.team);
  }

  void run(const Operands& operands, const Resources& resources) const override {
    const int64_t tasks = blocking_.tasks();
    resources.team.for_each(bundle_ == 1 ? tasks : ceil_div(tasks, bundle_), [&](int64_t bundle, int64_t worker) {
      const Range own = block_of(tasks, bundle_, bundle);
      BuiltRows built;
      for (int64_t index = own.begin; index < own.end; ++index) {
        run_task(index, operands, resources.shared, resources.scratch_of(worker), built);
      }
    });
    if (blocking_.splits == 1) return;
    resources.team.for_each(blocking_.groups * row_parts(),
                            [&](int64_t index, int64_t /*worker*/) { join(index, operands, resources.shared); });
  }

 private:
  static constexpr int64_t kRowsToJoin = 16;
  static constexpr double kLeastProducts = 1e5;  // Tasks smaller than this are claimed several at a time.

  // A step of prefetching costs the same whatever its size, so the first few row tiles do all of it, at up to this many
  // bytes for each word. More would saturate the memory.
  static constexpr int64_t kEasyStep = 10;

  // A few panels of B, and the block of A by which they are multiplied.
  struct Sweep {
    MicrokernelArgs full, edge;
    std::span<const RowTiles> runs;
    int64_t row_tiles, depth;
    bool first;  // Whether it is the first of its depth block, so that A is not in the cache yet.
    const float* factors;
    std::span<const std::byte> next_a, next_b;
  };

  // The row tiles that a worker's scratch memory describes.
  struct BuiltRows {
    std::array<int64_t, 3> key{-1};  // Group, block of rows, depth block.
    std::span<const RowTiles> runs;
  };

  Microkernels microkernels_for(const Setting& setting, MicrokernelKind kind, int64_t columns) const {
    // About the steps that run_sweep() gives the cursors. Only the micro-kernel for a sweep's first panels follows
    // them.
    const bool follows = columns == blocking_.nr || blocking_.sweep == 1 || blocking_.panels <= blocking_.column_blocks;
    const int64_t block_panels = ceil_div(blocking_.panels, blocking_.column_blocks),
                  tile_words = std::min(blocking_.sweep, block_panels) * blocking_.kc;
    const int64_t a_step = std::max(lines_ ? 0 : ceil_div(indirection_.streamed_bytes() * limits_.mr, tile_words),
                                    ceil_div(a_line_, limits_.row_tiles * block_panels));
    const int64_t b_step =
        ceil_div(packed_b_.can_prefetch() ? blocking_.nr * word_ : ceil_div(b_line_, block_panels), limits_.row_tiles);
    return {setting.machine,
            {.kind = kind,
             .arithmetic = setting.arithmetic,
             .width = ceil_div(columns, set_.unit),
             .last_columns = columns,
             .a_row_stride = balanced_ ? balanced_->row_stride()
                             : lines_  ? lines_->row_stride()
                                       : indirection_.row_stride(),
             .a_word_stride = balanced_ ? word_ : indirection_.word_stride(),
             .b_stride = packed_b_.stride(columns),
             .indirect = !c_.flat(),
             .gathers = lines_.has_value(),
             .epilogue = blocking_.splits == 1 ? std::optional(Epilogue(setting.problem, sum_type(setting.arithmetic)))
                                               : std::nullopt,
             .whole_sum = c_.flat() && blocking_.depth_blocks == 1 ? blocking_.depth : 0,
             .d_row_stride = c_.flat() ? c_.axes[kX].d_pitch : 0,
             .one_panel = columns < blocking_.nr || std::min(blocking_.sweep, block_panels) == 1,
             .adjacent_panels = packed_b_.is_in_place(columns),
             .schedule = blocking_.microkernel.schedule(follows ? a_step : 0, follows ? b_step : 0)},
            mr_values(blocking_.rows, blocking_.row_tiles)};
  }

  static std::span<const std::byte> lines_of(const std::byte* matrix, Range words, int64_t line) {
    return {matrix + words.begin * line, size_t(words.size() * line)};
  }

  // Where a matrix has a line for each word of the sum, a depth block is one piece of memory. It is worth prefetching
  // if a task reads much of each line. Returns the bytes in a line if so, and else 0.
  int64_t line_to_prefetch(int64_t pitch, int64_t used, int64_t l2) const {
    const bool worthwhile = c_.taps() == 1 && element_ == word_ && pitch > 1 && pitch <= 2 * used;
    return worthwhile && pitch * word_ * blocking_.kc <= l2 / 2 ? pitch * word_ : 0;
  }

  // The parts of a group's rows that are finished by different tasks.
  int64_t row_parts() const {
    return blocking_.splits > 1 ? ceil_div(blocking_.rows, kRowsToJoin) : blocking_.row_blocks;
  }
  // Groups that have channels of their own share their rows of totals.
  int64_t total_row(int64_t group, int64_t part) const { return (c_.bias_group != 0 ? 0 : group * row_parts()) + part; }

  int64_t split_bytes() const { return blocking_.groups * blocking_.rows * partial_pitch_; }

  std::span<const RowTiles> rows_of(const std::byte* a, const Blocking::Task& task, int64_t block, std::byte* scratch,
                                    BuiltRows& built) const {
    const int64_t group = groups_share_rows_ ? 0 : task.group, count = task.row_tiles.size();
    const std::array key{group, task.row_block, block};
    if (std::exchange(built.key, key) != key) {
      const Range depth = blocking_.depth_of(block);
      built.runs = lines_ ? lines_->build(a, group, task.rows, count, depth, scratch)
                          : indirection_.build(a, group, task.rows, count, depth, scratch);
    }
    return built.runs;
  }

  Range sweep_from(const Blocking::Task& task, int64_t panel) const {
    return {panel, std::min(task.panels.end, panel + blocking_.sweep)};
  }

  // The packed B of the sweep after the one that ends at `panel`. It may belong to the next block, or the next task.
  std::span<const std::byte> next_panels(const std::byte* b, int64_t index, const Blocking::Task& task, int64_t block,
                                         int64_t panel) const {
    if (!packed_b_.can_prefetch()) return {};
    if (panel < task.panels.end) return packed_b_.memory_of(b, task.group, block, sweep_from(task, panel));
    if (block + 1 < task.depth_blocks.end)
      return packed_b_.memory_of(b, task.group, block + 1, sweep_from(task, task.panels.begin));
    if (index + 1 == blocking_.tasks()) return {};
    const Blocking::Task next = blocking_.task(index + 1);
    return packed_b_.memory_of(b, next.group, next.depth_blocks.begin, sweep_from(next, next.panels.begin));
  }

  void run_task(int64_t index, const Operands& operands, std::byte* shared, std::byte* scratch,
                BuiltRows& built) const {
    const Blocking::Task task = blocking_.task(index);
    const Output output = operands.output_for(blocking_.splits > 1 ? 0 : total_row(task.group, task.row_block));
    std::byte* partial = scratch + partial_at_ - task.panels.begin * blocking_.nr * word_;
    if (blocking_.splits > 1)
      partial = shared + task.split * split_bytes() + (task.group * blocking_.rows + task.rows.begin) * partial_pitch_;
    for (int64_t block = task.depth_blocks.begin; block < task.depth_blocks.end; ++block) {
      const Range depth = blocking_.depth_of(block);
      const PackedB::Block b_block{task.group, block, task.column_block, task.panels};
      Sweep sweep;
      sweep.row_tiles = task.row_tiles.size();
      sweep.depth = depth.size();
      sweep.factors = packed_b_.start_block(operands.b, b_block, scratch + panels_at_);
      sweep.runs = rows_of(operands.a, task, block, scratch, built);
      if (balanced_) balanced_->start_block(sweep.runs, task.rows.size(), scratch + balanced_at_);
      const Range later = block + 1 < task.depth_blocks.end ? blocking_.depth_of(block + 1) : Range{0, 0};
      const std::span later_a = lines_of(operands.a + task.group * c_.a_group * word_, later, a_line_);
      const std::span later_b = lines_of(operands.b + task.group * c_.b_group * word_, later, b_line_);
      const auto prepare = [&](MicrokernelArgs& args, Range columns, int64_t width) {
        args.columns = columns.size();
        if (args.columns == 0) return;
        args.a_offset = groups_share_rows_ ? indirection_.group_offset(task.group) : 0;
        args.a_word_offsets = lines_ ? lines_->word_offsets() + depth.begin : nullptr;
        packed_b_.locate(args, operands.b, b_block, columns, width, scratch + panels_at_);
        args.partial = partial + columns.begin * word_;
        args.partial_stride = partial_pitch_;
        args.add_partial = block > task.depth_blocks.begin;
        args.output = blocking_.splits == 1 && block + 1 == task.depth_blocks.end ? &output : nullptr;
        args.d_row_offsets = d_row_offsets_.data();
        args.column = task.group * c_.d_group + columns.begin;
        args.channel = task.group * c_.bias_group + columns.begin;
        args.next_a = args.next_b = {};
        args.a_stream_step = 0;
      };
      for (int64_t first = task.panels.begin; first < task.panels.end; first += blocking_.sweep) {
        const Range panels = sweep_from(task, first), columns = blocking_.columns_of(panels);
        const int64_t rest = columns.end == blocking_.columns ? blocking_.columns % blocking_.nr : 0;
        sweep.first = first == task.panels.begin;
        const auto share = [&](std::span<const std::byte> all) {
          const Range part = share_of(std::ssize(all), ceil_div(task.panels.size(), blocking_.sweep),
                                      (first - task.panels.begin) / blocking_.sweep);
          return all.subspan(part.begin, part.size());
        };
        sweep.next_a = share(later_a);
        sweep.next_b = later_b.empty() ? next_panels(operands.b, index, task, block, panels.end) : share(later_b);
        prepare(sweep.full, {columns.begin, columns.end - rest}, blocking_.width);
        prepare(sweep.edge, {columns.end - rest, columns.end}, ceil_div(rest, set_.unit));
        run_sweep(sweep, scratch + balanced_at_);
      }
    }
  }

  // A sweep prefetches the next sweep's B. If it is the first to read A, each row tile also prefetches the next one's.
  void run_sweep(Sweep& sweep, std::byte* balanced) const {
    MicrokernelArgs& main = sweep.full.columns > 0 ? sweep.full : sweep.edge;
    const int64_t tile_words = ceil_div(main.columns, blocking_.nr) * sweep.depth, words = sweep.row_tiles * tile_words;
    if (!sweep.next_a.empty()) main.next_a = Prefetch::over(sweep.next_a, words);
    if (!sweep.next_b.empty()) {
      main.next_b = Prefetch::over(sweep.next_b, words);
      main.next_b.step = std::max(main.next_b.step, std::min(kEasyStep, std::ssize(sweep.next_b) / tile_words));
    }
    const int64_t stream_step =
        sweep.first && !lines_ ? ceil_div(indirection_.streamed_bytes() * limits_.mr, tile_words) : 0;
    if (balanced_) return run_paired_sweep(sweep, main, stream_step, balanced);
    main.a_stream_step = stream_step;
    if (sweep.full.columns == 0 || sweep.edge.columns == 0) return multiply(sweep, sweep.runs);
    // Two micro-kernels share this sweep. They alternate, so that A is read once and D's rows are written in one go.
    // Where the sum is short, each takes several row tiles at a time, to repay its call.
    constexpr int64_t kWordsPerCall = 256, kMostTogether = 4;
    const int64_t group_offset = main.a_offset,
                  together = std::clamp<int64_t>(kWordsPerCall / sweep.depth, 1, kMostTogether);
    for_each_part(sweep.runs, together, [&](const RowTiles& part, int64_t a_offset) {
      sweep.full.a_offset = sweep.edge.a_offset = group_offset + a_offset;
      multiply(sweep, {&part, 1});
    });
  }

  // Balances each row tile and multiplies it at once, while it is in L1. The micro-kernel sees only the packed rows, so
  // it is told here where A's stream goes on.
  void run_paired_sweep(Sweep& sweep, MicrokernelArgs& main, int64_t stream_step, std::byte* balanced) const {
    for_each_part(sweep.runs, 1, [&](RowTiles tile, int64_t a_offset) {
      const SourceRows source{{tile.segments, size_t(tile.segment_count)}, indirection_.row_stride(), a_offset};
      const Segment packed = balanced_->pack(source, tile.first_row, tile.mr, sweep.depth,
                                             sweep.first ? sweep.factors : nullptr, balanced);
      if (stream_step > 0 && tile.segment_count > 0) {
        const Segment& last = source.segments.back();
        const std::byte* next = last.row(tile.mr - 1, source.row_stride) + a_offset + last.length * word_;
        main.next_a = {next, next + tile.a_tile_stride, stream_step};
      }
      tile.segments = &packed;
      tile.segment_count = 1;
      multiply(sweep, {&tile, 1});
    });
  }

  // Calls visit(part, a_offset) with runs of at most `most` row tiles. The offset is to be added to their addresses in
  // A.
  template <class Visit>
  void for_each_part(std::span<const RowTiles> runs, int64_t most, const Visit& visit) const {
    for (RowTiles part : runs) {
      for (int64_t t = 0, count = part.count; t < count; t += part.count) {
        part.count = std::min(most, count - t);
        visit(part, t * part.a_tile_stride);
        part.first_row += part.count * part.mr;
        part.d_offset += part.count * part.mr * c_.axes[kX].d_pitch;
      }
    }
  }

  void multiply(Sweep& sweep, std::span<const RowTiles> runs) const {
    if (sweep.full.columns > 0) full_->multiply(runs, sweep.full);
    if (sweep.edge.columns > 0) edge_->multiply(runs, sweep.edge);
  }

  // Adds up the splits of a few rows, always in the same order, and finishes them.
  void join(int64_t index, const Operands& operands, std::byte* shared) const {
    const int64_t parts = row_parts(), group = index / parts;
    const Range rows = block_of(blocking_.rows, kRowsToJoin, index % parts);
    std::byte* sums = shared + (group * blocking_.rows + rows.begin) * partial_pitch_;
    for (int64_t split = 1; split < blocking_.splits; ++split) {
      movers_.add({sums + split * split_bytes(), partial_pitch_, sums, partial_pitch_, rows.size(), padded_columns_},
                  operands.output.sum_type);
    }
    std::array<int64_t, kRowsToJoin> offsets{};
    for (int64_t r = 0; r < rows.size(); ++r) offsets[r] = c_.d_offset(rows.begin + r);
    operands.output_for(total_row(group, index % parts))
        .finish({sums, partial_pitch_ / word_, rows.size(), blocking_.columns, offsets.data(), group * c_.d_group,
                 group * c_.bias_group});
  }

  const Correlation c_;
  const MicrokernelSet& set_;
  const Movers& movers_;
  const Blocking blocking_;
  const BlockLimits limits_;
  const int64_t word_, element_, padded_columns_;
  const RowOffsets d_row_offsets_;
  const IndirectionBuffer indirection_;
  const PackedB packed_b_;
  const bool groups_share_rows_;
  std::optional<PaddedLines> lines_;  // If set, it takes the place of the indirection buffer.
  std::optional<BalancedA> balanced_;
  std::optional<Microkernels> full_, edge_;  // For the panels of nr columns, and for a last one that is narrower.
  int64_t balanced_at_, panels_at_, partial_at_, partial_pitch_, bundle_, a_line_, b_line_ = 0;
};

}  // namespace

std::unique_ptr<Pass> make_dense_pass(const Setting& setting, const Correlation& correlation, MicrokernelKind kind,
                                      const Config& config) {
  return std::make_unique<DensePass>(setting, correlation, kind, config);
}

}  // namespace hone::impl::cpu
