#include "backends/cpu/engines/stem/stem_pass.h"

#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include "backends/cpu/engines/stem/blocking.h"
#include "backends/cpu/engines/sum_tree.h"
#include "backends/cpu/pack/row_tiles.h"

namespace hone::impl::cpu {
namespace {

// Each task takes some blocks of pixels, and has sums of its own for the whole filter, as [term][feature].
class StemPass final : public Pass {
 public:
  StemPass(const Setting& setting, const Correlation& gradient, const Config& config)
      : c_(*gradient.forward),
        blocking_(setting, c_, config),
        movers_(movers(setting.machine.isa)),
        pixel_offsets_(blocking_.blocks.pixel_offsets()),
        term_offsets_(blocking_.blocks.term_offsets()),
        word_(word_bytes(setting.arithmetic)),
        dy_pitch_(gradient.a_channel * word_),
        rest_(c_.features % blocking_.nr),
        rest_pitch_(rest_ % blocking_.set.lanes == 0 ? 0 : round_up(rest_, blocking_.set.lanes) * word_),
        sums_bytes_(round_up(c_.terms() * blocking_.sums_pitch, kCacheLine)) {
    if (c_.features > rest_) full_ = microkernels_for(setting, blocking_.nr, dy_pitch_);
    if (rest_ > 0) edge_ = microkernels_for(setting, rest_, rest_pitch_ > 0 ? rest_pitch_ : dy_pitch_);
    Regions scratch;
    scratch.add(blocking_.row_tiles * int64_t{sizeof(RowTiles)});
    segments_at_ = scratch.add(blocking_.row_tiles * int64_t{sizeof(Segment)});
    pointers_at_ = scratch.add(c_.terms() * int64_t{sizeof(const std::byte*)});
    copy_at_ = scratch.add(blocking_.blocks.copy_bytes());
    rest_at_ = scratch.add(blocking_.blocks.pixels() * rest_pitch_);
    needs_ = {.threads = blocking_.threads,
              .shared = blocking_.tasks * sums_bytes_ + SumTree::bytes(blocking_.tasks),
              .scratch = std::max(scratch.size(), kFeaturesToFinish * c_.terms() * word_)};
  }

  void run(const Operands& operands, const Resources& resources) const override {
    const int64_t tasks = blocking_.tasks;
    const auto sums_of = [&](int64_t task) { return resources.shared + task * sums_bytes_; };
    const SumTree tree(sums_of(tasks), tasks);
    resources.team.for_each(tasks, [&](int64_t task, int64_t worker) {
      sum_blocks(operands, share_of(blocking_.blocks.count(), tasks, task), sums_of(task),
                 resources.scratch_of(worker));
      const bool last = tree.arrive(task, {0, tasks}, [&](int64_t to, int64_t from) {
        movers_.add({sums_of(from), 0, sums_of(to), 0, 1, c_.terms() * blocking_.sums_pitch / word_},
                    operands.output.sum_type);
      });
      if (last) finish(operands.output, sums_of(0), resources.scratch_of(worker));
    });
  }

 private:
  static constexpr int64_t kFeaturesToFinish = 16;

  // The kernels for a block's first panels also prefetch the next block of dy.
  int64_t prefetching_panels() const { return std::max<int64_t>(c_.features / blocking_.nr, 1); }

  Microkernels microkernels_for(const Setting& setting, int64_t columns, int64_t pitch) const {
    const bool prefetches = columns == std::min(c_.features, blocking_.nr);
    const int64_t step = prefetches ? ceil_div(c_.features * word_, blocking_.row_tiles * prefetching_panels()) : 0;
    return {setting.machine,
            {.kind = MicrokernelKind::outer_product,
             .arithmetic = setting.arithmetic,
             .width = ceil_div(columns, blocking_.set.lanes),
             .last_columns = columns,
             .a_row_stride = word_,
             .a_word_stride = word_,
             .b_stride = pitch,
             .indirect = true,
             .gathers = true,
             .one_panel = columns < blocking_.nr || prefetching_panels() == 1,
             .schedule = blocking_.microkernel.schedule(0, step)},
            mr_values(c_.terms(), blocking_.row_tiles)};
  }

  // The rows are the terms of the window whose corner is at `corner`.
  std::span<const RowTiles> list_rows(const std::byte* corner, Segment* segments, std::byte* scratch) const {
    auto* const runs = reinterpret_cast<RowTiles*>(scratch);
    auto* const pointers = reinterpret_cast<const std::byte**>(scratch + pointers_at_);
    for (size_t term = 0; term < term_offsets_.size(); ++term) pointers[term] = corner + term_offsets_[term];
    size_t count = 0;
    for (RowTileCursor cursor(c_.terms(), blocking_.row_tiles); !cursor.done(); ++count) {
      RowTiles& run = runs[count] = cursor.take(1, 0);
      segments[count] = {nullptr, pointers + run.first_row, 0, 0};
      run.segments = &segments[count];
      run.segment_count = 1;
    }
    return {runs, count};
  }

  void sum_blocks(const Operands& operands, Range own, std::byte* sums, std::byte* scratch) const {
    const WindowBlocks& blocks = blocking_.blocks;
    const bool copies = blocks.copy_bytes() > 0;
    const std::span segments(reinterpret_cast<Segment*>(scratch + segments_at_), blocking_.row_tiles);
    const std::span runs = list_rows(copies ? scratch + copy_at_ : operands.b, segments.data(), scratch);
    std::memset(scratch + rest_at_, 0, blocks.pixels() * rest_pitch_);
    MicrokernelArgs args{};
    args.a_word_offsets = pixel_offsets_.data();
    args.b_panel_stride = blocking_.nr * word_;
    args.partial_stride = blocking_.sums_pitch;
    args.d_row_offsets = kNoRowOffsets.data();
    WindowBlocks::Block block{};
    for (int64_t index = own.begin; index < own.end; ++index) {
      const WindowBlocks::Block earlier = std::exchange(block, blocks.block(index));
      const int64_t depth = block.pixels.size(), full = c_.features - rest_;
      if (copies) blocks.copy(movers_, operands.b, block, index > own.begin ? &earlier : nullptr, scratch + copy_at_);
      for (Segment& segment : segments) segment.length = depth;
      args.a_offset = copies ? 0 : blocks.offset_of(block);
      args.add_partial = index > own.begin;
      const int64_t next = std::min(blocks.pixels(), c_.pixels() - block.pixels.end);
      args.next_b = Prefetch::over({operands.a + block.pixels.end * dy_pitch_, size_t(next * c_.features * word_)},
                                   blocking_.row_tiles * prefetching_panels() * depth);
      const auto multiply = [&](const Microkernels& kernels, const std::byte* dy, Range columns) {
        args.b = dy;
        args.columns = columns.size();
        args.partial = sums + columns.begin * word_;
        kernels.multiply(runs, args);
      };
      const std::byte* const dy = operands.a + block.pixels.begin * dy_pitch_;
      if (full_) multiply(*full_, dy, {0, full});
      if (rest_pitch_ > 0)
        movers_.copy({dy + full * word_, dy_pitch_, scratch + rest_at_, rest_pitch_, depth, rest_ * word_});
      if (edge_) multiply(*edge_, rest_pitch_ > 0 ? scratch + rest_at_ : dy + full * word_, {full, c_.features});
    }
  }

  void finish(const Output& output, const std::byte* sums, std::byte* scratch) const {
    const int64_t terms = c_.terms();
    const RowOffsets offsets = row_offsets(c_.b_feature);
    for (int64_t first = 0; first < c_.features; first += kFeaturesToFinish) {
      const int64_t count = std::min(kFeaturesToFinish, c_.features - first);
      movers_.transpose({sums + first * word_, blocking_.sums_pitch, scratch, terms * word_, terms, count}, word_);
      output.finish({scratch, terms, count, terms, offsets.data(), first * c_.b_feature, 0});
    }
  }

  const Correlation c_;  // The forward one.
  const StemBlocking blocking_;
  const Movers& movers_;
  const std::vector<int32_t> pixel_offsets_;
  const std::vector<int64_t> term_offsets_;
  const int64_t word_, dy_pitch_;
  // The features of a last, narrower panel. If it ends within a vector it is copied, and this is the copy's pitch.
  const int64_t rest_, rest_pitch_;
  const int64_t sums_bytes_;
  std::optional<Microkernels> full_, edge_;
  int64_t segments_at_, pointers_at_, copy_at_, rest_at_;
};

}  // namespace

std::unique_ptr<Pass> make_stem_pass(const Setting& setting, const Correlation& gradient, const Config& config) {
  return std::make_unique<StemPass>(setting, gradient, config);
}

}  // namespace hone::impl::cpu
