#include "backends/cpu/primitives/sets.h"

#include <cstring>
#include <numeric>

#include "backends/cpu/primitives/kernel_table.h"

namespace hone::impl::cpu::primitives {
namespace {

// A shorter row is not worth a vector of its own, and the sum of its lanes.
constexpr int64_t kShortLine = 8;
// Sums within a block are not compensated, so their chains of additions stay short.
constexpr int64_t kMostRowsFolded = 256;
// With fewer for each thread, their number should be a multiple of the threads'.
constexpr int64_t kEnoughShares = 4;

}  // namespace

Sets::Sets(const Primitive& primitive, size_t first_axis, Type held, bool normalizes, const Processor& processor)
    : isa_(processor.isa),
      held_(held),
      value_bytes_(bytes_of(held, 1)),
      tile_nest_(nest_of(primitive, {0, int64_t(first_axis)}, 1)),
      block_nest_(nest_of(primitive, {int64_t(first_axis), int64_t(primitive.inputs[0].extents.size())}, 1)),
      set_size_(steps_of(block_nest_)) {
  if (set_size_ == 0) {
    for (Loop& loop : tile_nest_) loop.strides[1] = 0;  // The input has no memory to move through.
  }
  choose_loops(bytes_of(primitive.inputs[0].type, 1), normalizes);
  const Loop &rows = across_ ? line_ : sets_, &columns = across_ ? sets_ : line_;
  // The exponentials of a log softmax go through a buffer in any case.
  const auto* step = std::get_if<NormalizeStep>(&primitive.kind);
  bool is_direct = step == nullptr || step->kind != NormalizeStep::Kind::log_softmax;
  for (size_t id = normalizes ? 0 : 1; id <= primitive.inputs.size(); ++id) {
    const Type type = id == 0 ? primitive.output.type : primitive.inputs[id - 1].type;
    accesses_.at(id) = Access(isa_, type, held, rows.strides[id], columns.strides[id], {rows.extent, columns.extent},
                              id <= 1 ? Need::varying : Need::any);
    is_direct = is_direct && accesses_[id].is_direct();
  }
  choose_sizes(normalizes, is_direct, processor);
}

void Sets::choose_loops(int64_t element_bytes, bool may_group) {
  const auto is_adjacent = [&](const Nest& nest) { return !nest.empty() && nest[0].strides[1] == element_bytes; };
  // Groups are worth it only while they are too short for rows of their own.
  constexpr int64_t kLargestGroup = 64;
  if (may_group && is_adjacent(block_nest_) && block_nest_.size() > 1 && block_nest_[0].extent <= kLargestGroup &&
      !tile_nest_.empty() && tile_nest_[0].continues(block_nest_[0])) {
    const Loop group = take_loop(block_nest_, 0);
    group_ = group.extent;
    tile_nest_[0] = {tile_nest_[0].extent * group_, group.strides};
  }
  const int64_t line = block_nest_.empty() ? 1 : block_nest_[0].extent;
  const int64_t sets = tile_nest_.empty() ? 1 : tile_nest_[0].extent;
  const bool has_long_sets = sets >= std::min(kShortLine, line);
  across_ = group_ > 1 || (has_long_sets && (!is_adjacent(block_nest_) || line < kShortLine));
  if (across_) {
    sets_ = take_loop(tile_nest_, 0);
    line_ = take_loop(block_nest_, loop_for_rows(block_nest_, sets));
  } else {
    line_ = take_loop(block_nest_, 0);
    sets_ = take_loop(tile_nest_, loop_for_rows(tile_nest_, line));
  }
}

int64_t Sets::most_width(bool normalizes, bool is_direct) const {
  const int64_t block = kBlockBytes / value_bytes_, most = SetValues::kBytes / value_bytes_;
  if (!across_) return std::clamp<int64_t>(block / std::max<int64_t>(1, line_.extent), 1, most);
  if (group_ > 1 || (is_direct && !normalizes)) return most;
  // The tile is to stay in a cache from pass to pass, yet have rows long enough to be prefetched.
  const int64_t least = 8 * kCacheLine / value_bytes_;
  // If it cannot stay, whole rows stream best.
  constexpr int64_t kLargestCachedTile = 2 << 20;
  if (is_direct && set_size_ > kLargestCachedTile / (least * value_bytes_)) return most;
  return std::clamp((is_direct ? 2 : 1) * block / std::max<int64_t>(1, set_size_), least, most);
}

void Sets::choose_sizes(bool normalizes, bool is_direct, const Processor& processor) {
  constexpr int64_t kNormPasses = 4;
  const int64_t outer = steps_of(tile_nest_), column_size = set_size_ / group_;
  const int64_t work = outer * sets_.extent * column_size * (normalizes ? kNormPasses : 1);
  const int64_t threads = threads_for(work, processor), line_values = kCacheLine / value_bytes_;
  const int64_t multiple = group_ > 1 ? group_ : across_ ? line_values : 1;
  width_ = block_size(sets_.extent, most_width(normalizes, is_direct), multiple);
  // Threads share each tile if it is large, which gives them the rows that they had before. Otherwise they share tiles.
  const bool has_few_tiles = outer * ceil_div(sets_.extent, width_) < kEnoughShares * threads;
  if (has_few_tiles && width_ * column_size >= threads * kTaskWork) {
    const int64_t room = std::max(multiple, kPartialBytes / value_bytes_ / threads);
    if (width_ > room) width_ = block_size(sets_.extent, room, multiple);
    parts_ = std::min(threads, kPartialBytes / pitch());
  } else if (has_few_tiles) {
    width_ = block_size(sets_.extent, most_width(normalizes, is_direct), multiple, threads / std::gcd(outer, threads));
  }
  const int64_t buffered = kBlockBytes / value_bytes_ / width_;
  const int64_t most_length = !across_ ? buffered : is_direct ? kMostRowsFolded : std::min(kMostRowsFolded, buffered);
  length_ = block_size(line_.extent, most_length, across_ ? FoldKernels::kRowsAtOnce : line_values,
                       steps_of(block_nest_) < kEnoughShares * parts_ ? parts_ : 1);
  tile_nest_.insert(tile_nest_.begin(), sets_.in_blocks(width_));
  block_nest_.insert(block_nest_.begin(), line_.in_blocks(length_));
  blocks_ = steps_of(block_nest_);
  parts_ = std::clamp<int64_t>(blocks_, 1, parts_);
  shares_ = Shares(steps_of(tile_nest_), work, processor);
}

Sets::Folder Sets::folder(Fold fold) const {
  const Fold of_results = fold == Fold::deviations || fold == Fold::squares ? Fold::sum : fold;
  constexpr std::array kMerges{Function::add, Function::max, Function::min, Function::mul};
  const bool compensates = of_results == Fold::sum && held_ != Type::s64;
  return {fold_kernel(isa_, fold, held_, across_),
          compensates ? nullptr : function_kernel(isa_, kMerges.at(static_cast<size_t>(of_results)), held_),
          fold_kernel(isa_, of_results, held_, true), fold_kernel(isa_, of_results, held_, false)};
}

void Sets::PartFold::add(const BlockOperand& block, BlockShape shape) {
  SetValues terms;
  BlockCall call;
  call.operands[0] = block;
  call.operands[1] = row_operand(centres_ != nullptr ? centres_->data : nullptr);
  call.to = blocks_ == 0 ? totals_ : terms.data;
  call.rows = shape.rows;
  call.columns = shape.columns;
  folder_.block(call);
  if (++blocks_ == 1) return;
  if (folder_.merge != nullptr) return update_row(folder_.merge, totals_, size_, row_operand(terms.data));
  if (blocks_ == 2) std::memset(errors_.data, 0, size_ * sets_.value_bytes_);
  fold_kernels(sets_.isa_, sets_.held_).accumulate(totals_, errors_.data, terms.data, size_);
}

void Sets::fold_parts(const Folder& folder, const std::byte* partial, int64_t size, SetValues& results) const {
  folder.parts({{BlockOperand{partial, pitch(), true}}, results.data, 0, parts_, size, 0, 0});
}

// Every column of a group gets the group's result.
void Sets::fold_groups(const Folder& folder, int64_t size, SetValues& results) const {
  SetValues totals;
  const int64_t groups = size / group_, group_bytes = group_ * value_bytes_;
  folder.groups({{BlockOperand{results.data, group_bytes, true}}, totals.data, 0, groups, group_, 0, 0});
  rectangle_copy(isa_,
                 value_bytes_)({totals.data, value_bytes_, 0, results.data, group_bytes, value_bytes_, groups, group_});
}

}  // namespace hone::impl::cpu::primitives
