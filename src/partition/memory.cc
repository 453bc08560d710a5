#include "partition/memory.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "base/fail.h"
#include "engine/device.h"

namespace hone::impl {
namespace {

constexpr int64_t kLargestWorkspace = int64_t{1} << 60U;

int64_t checked_workspace(int64_t bytes) {
  if (bytes > kLargestWorkspace)
    fail(Status::out_of_memory, "the graph's workspace would exceed {} bytes", kLargestWorkspace);
  return bytes;
}

// By buffer. It is empty for one that no step uses.
std::vector<Range> lifetimes_of(const Schedule& schedule) {
  std::vector<Range> lifetimes(schedule.buffers.size());
  int64_t index = 0;
  const auto use = [&](const StepOperand& operand) {
    Range& lifetime = lifetimes[operand.view.buffer];
    lifetime = {lifetime.size() == 0 ? index : lifetime.begin, index + 1};
  };
  for (const ScheduledStep& step : schedule.steps) {
    std::ranges::for_each(step.inputs, use);
    use(step.output);
    ++index;
  }
  return lifetimes;
}

bool may_overwrite(const ScheduledStep& step, const StepOperand& input) {
  if (!input.view.lies_like(step.output.view)) return false;
  if (step.is_problem()) return input.uid == uid::c;
  const auto& kind = std::get<PrimitiveKind>(step.work);
  return std::holds_alternative<MapStep>(kind) ||
         (std::holds_alternative<NormalizeStep>(kind) && &input == step.inputs.data());
}

// Ranges of addresses, of which those that touch are joined.
class AddressSet {
 public:
  void add(Range range) {
    auto next = ends_.lower_bound(range.begin);
    if (next != ends_.begin() && std::prev(next)->second >= range.begin) --next;
    for (; next != ends_.end() && next->first <= range.end; next = ends_.erase(next))
      range = {std::min(range.begin, next->first), std::max(range.end, next->second)};
    ends_.emplace(range.begin, range.end);
  }

  size_t size() const { return ends_.size(); }
  int64_t top() const { return ends_.empty() ? 0 : ends_.rbegin()->second; }

  void append_to(std::vector<Range>& ranges) const {
    for (const auto& [begin, end] : ends_) ranges.push_back({begin, end});
  }

 private:
  std::map<int64_t, int64_t> ends_;
};

// The addresses that are taken, as a segment tree over the steps. A query then costs the logarithm of the graph's
// length, however many blocks there are.
class Occupancy {
 public:
  explicit Occupancy(int64_t steps)
      : leaves_(std::bit_ceil(size_t(steps))), throughout_(2 * leaves_), at_times_(2 * leaves_) {}

  void add(Range steps, Range addresses) {
    for_each_cover(steps, [&](size_t node) { throughout_[node].add(addresses), at_times_[node].add(addresses); });
    for_each_above(steps, [&](size_t node) { at_times_[node].add(addresses); });
  }

  // By rising address. They may overlap. Very many come as one range without its gaps, since searching those for each
  // block would take quadratic time.
  std::vector<Range> during(Range steps) const {
    constexpr size_t kMostRanges = 1024;
    std::vector<const AddressSet*> sets;
    for_each_cover(steps, [&](size_t node) { sets.push_back(&at_times_[node]); });
    for_each_above(steps, [&](size_t node) { sets.push_back(&throughout_[node]); });
    size_t count = 0;
    int64_t top = 0;
    for (const AddressSet* set : sets) count += set->size(), top = std::max(top, set->top());
    if (count > kMostRanges) return {{0, top}};
    std::vector<Range> taken;
    for (const AddressSet* set : sets) set->append_to(taken);
    std::ranges::sort(taken, {}, &Range::begin);
    return taken;
  }

 private:
  // The nodes that make up the steps.
  template <class Visit>
  void for_each_cover(Range steps, const Visit& visit) const {
    for (size_t low = leaves_ + steps.begin, high = leaves_ + steps.end; low < high; low /= 2, high /= 2) {
      if (low % 2 == 1) visit(low++);
      if (high % 2 == 1) visit(--high);
    }
  }

  // The nodes that hold the first or the last step, among which are all that lie above those of the cover.
  template <class Visit>
  void for_each_above(Range steps, const Visit& visit) const {
    for (size_t low = (leaves_ + steps.begin) / 2, high = (leaves_ + steps.end - 1) / 2; low > 0; low /= 2, high /= 2) {
      visit(low);
      if (high != low) visit(high);
    }
  }

  size_t leaves_;
  // By node: what is taken during all of its steps, and during any.
  std::vector<AddressSet> throughout_, at_times_;
};

int64_t tightest_gap(const std::vector<Range>& taken, int64_t bytes) {
  int64_t top = 0;
  std::optional<Range> best;
  for (const Range& range : taken) {
    const Range gap{top, range.begin};
    if (gap.size() >= bytes && (!best || gap.size() < best->size())) best = gap;
    top = std::max(top, range.end);
  }
  return best ? best->begin : top;
}

int64_t steps_spanned(std::span<const MemoryBlock> blocks) {
  int64_t steps = 1;
  for (const MemoryBlock& block : blocks) steps = std::max(steps, block.steps.end);
  return steps;
}

}  // namespace

void work_in_place(Schedule& schedule) {
  std::vector<Range> lifetimes = lifetimes_of(schedule);
  std::vector<BufferId> merged(lifetimes.size());
  std::iota(merged.begin(), merged.end(), 0);
  const auto is_virtual = [&](BufferId id) { return schedule.buffers[id].kind == ScheduledBuffer::Kind::workspace; };
  for (int64_t index = 0; index < std::ssize(schedule.steps); ++index) {
    ScheduledStep& step = schedule.steps[index];
    for (StepOperand& input : step.inputs) input.view.buffer = merged[input.view.buffer];
    BufferId& output = step.output.view.buffer;
    output = merged[output];
    if (!is_virtual(output) || lifetimes[output].begin != index) continue;
    const auto is_free = [&](const StepOperand& input) {
      const BufferId id = input.view.buffer;
      return is_virtual(id) && id != output && lifetimes[id].end == index + 1 &&
             schedule.buffers[id].bytes == schedule.buffers[output].bytes &&
             std::ranges::all_of(step.inputs, [&](const StepOperand& each) {
               return each.view.buffer != id || may_overwrite(step, each);
             });
    };
    const auto input = std::ranges::find_if(step.inputs, is_free);
    if (input == step.inputs.end()) continue;
    lifetimes[input->view.buffer].end = lifetimes[output].end;
    merged[output] = input->view.buffer;
    output = input->view.buffer;
  }
}

std::vector<MemoryBlock> largest_blocks_of(const Schedule& schedule) {
  const std::vector<Range> lifetimes = lifetimes_of(schedule);
  std::vector<MemoryBlock> blocks(lifetimes.size());
  for (BufferId id = 0; id < blocks.size(); ++id) {
    const ScheduledBuffer& buffer = schedule.buffers[id];
    if (buffer.kind != ScheduledBuffer::Kind::workspace || lifetimes[id].size() == 0) continue;
    const int64_t bytes = buffer.bytes.is_open() ? buffer.bytes.at(schedule.typical_sizes) : buffer.bytes.most();
    blocks[id] = {checked_workspace(std::max<int64_t>(bytes, 0)), lifetimes[id]};
  }
  return blocks;
}

MemoryLayout lay_out_blocks(std::span<const MemoryBlock> blocks) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t i) { return blocks[i].bytes <= 0; });
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return std::pair(blocks[i].bytes, -blocks[i].steps.begin); });
  MemoryLayout layout{std::vector<int64_t>(blocks.size())};
  Occupancy occupancy(steps_spanned(blocks));
  for (const size_t i : order) {
    const int64_t bytes = round_up(blocks[i].bytes, kAlignment);
    const int64_t offset = layout.offsets[i] = tightest_gap(occupancy.during(blocks[i].steps), bytes);
    occupancy.add(blocks[i].steps, {offset, offset + bytes});
    layout.bytes = checked_workspace(std::max(layout.bytes, offset + bytes));
  }
  return layout;
}

std::vector<int64_t> live_bytes_by_step(std::span<const MemoryBlock> blocks) {
  std::vector<int64_t> changes(steps_spanned(blocks) + 1);
  for (const MemoryBlock& block : blocks) {
    changes[block.steps.begin] += block.bytes;
    changes[block.steps.end] -= block.bytes;
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

int64_t most_live_bytes(std::span<const MemoryBlock> blocks) { return std::ranges::max(live_bytes_by_step(blocks)); }

}  // namespace hone::impl
