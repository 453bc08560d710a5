#include "plan/graph/constants.h"

#include <algorithm>
#include <set>

#include "base/disjoint_sets.h"

namespace hone::impl {

GraphConstants::GraphConstants(const Device& device, const Schedule& schedule, const StepPlans& plans,
                               const SizeValues& sizes, const GraphConstants* parent,
                               std::span<const std::optional<BufferId>> inherited)
    : device_(device),
      schedule_(schedule),
      sizes_(sizes),
      memory_(schedule.buffers.size()),
      borrowed_(memory_.size()),
      group_of_(memory_.size()),
      is_used_(memory_.size()),
      is_kept_(memory_.size()),
      is_set_(memory_.size()) {
  for (BufferId id = 0; id < inherited.size(); ++id) {
    if (inherited[id]) borrowed_[id] = parent->address_of(*inherited[id]).data;
  }
  std::vector<Packing> packings;
  std::set<const Plan*> packing;
  for (size_t i = 0; i < schedule.steps.size(); ++i) {
    const ScheduledStep& step = schedule.steps[i];
    for (const StepOperand& input : step.inputs) {
      if (!step.packs(input)) {
        use(input.view.buffer);
        is_kept_[input.view.buffer] = true;
      } else if (!plans.is_inherited(step) && packing.insert(plans.plan_of(i)).second) {
        use(input.view.buffer);
        packings.push_back({plans.plan_of(i), &input.view});
      }
    }
  }
  for (size_t i = schedule.folding.size(); i-- > 0;) {
    const ScheduledStep& step = schedule.folding[i];
    if (!is_used_[step.output.view.buffer]) continue;
    for (const auto& [id, view] : step.inputs) {
      if (id != uid::b || !plans.is_inherited(step)) use(view.buffer);
    }
  }
  find_groups();
  for (const Packing& each : packings) groups_[group_of_[each.view->buffer]].packings.push_back(each);
  for (const ScheduledStep& step : schedule.folding) {
    if (!is_used_[step.output.view.buffer]) continue;
    const size_t group = group_of_[step.output.view.buffer];
    groups_[group].steps.push_back(plans.build_folding(step, sizes));
    for (const auto& [id, view] : step.inputs) {
      if (group_of_[view.buffer] != group) is_kept_[view.buffer] = true;
    }
  }
  for (BufferId id = 0; id < memory_.size(); ++id) {
    const ScheduledBuffer& buffer = schedule.buffers[id];
    if (buffer.kind == ScheduledBuffer::Kind::given) given_[buffer.uid] = id;
    if (!buffer.is_constant() || !is_used_[id]) continue;
    Group& group = groups_[group_of_[id]];
    if (buffer.kind == ScheduledBuffer::Kind::literal) memory_[id] = uploaded(id, buffer.contents.data());
    if (buffer.kind == ScheduledBuffer::Kind::folded) group.folded.push_back(id);
    if (buffer.kind == ScheduledBuffer::Kind::given) group.given.push_back(id), ++missing_count_;
  }
  compute(groups_[0], nullptr);
}

// Buffers are joined by the steps that fold one into another, unless the input depends on literals and on what is
// borrowed alone, or is worth keeping in place of its constant.
void GraphConstants::find_groups() {
  constexpr BufferId kNone = SIZE_MAX, kSeveral = SIZE_MAX - 1;
  std::vector<BufferId> origin(memory_.size(), kNone);  // The given constant that a buffer depends on.
  for (BufferId id = 0; id < memory_.size(); ++id) {
    if (is_used_[id] && schedule_.buffers[id].kind == ScheduledBuffer::Kind::given) origin[id] = id;
  }
  std::vector<std::pair<BufferId, BufferId>> folds, apart;
  for (const ScheduledStep& step : schedule_.folding) {
    const BufferId to = step.output.view.buffer;
    for (const auto& [id, view] : step.inputs) {
      if (origin[view.buffer] == kNone || !is_used_[to]) continue;
      origin[to] = origin[to] == kNone || origin[to] == origin[view.buffer] ? origin[view.buffer] : kSeveral;
      folds.emplace_back(view.buffer, to);
    }
  }
  DisjointSets joined(memory_.size());
  for (const auto& [from, to] : folds) {
    const bool is_small = origin[from] != kSeveral && 2 * bytes_of_buffer(from) < bytes_of_buffer(origin[from]);
    if (is_small && origin[to] == kSeveral) {
      apart.emplace_back(from, to);
    } else {
      joined.join(to, from);
    }
  }
  // Only a group that waits for none can be waited for.
  for (size_t before = SIZE_MAX; std::exchange(before, apart.size()) != apart.size();) {
    std::vector<bool> is_mixed(memory_.size());
    for (BufferId id = 0; id < memory_.size(); ++id) {
      if (origin[id] == kSeveral) is_mixed[joined.leader_of(id)] = true;
    }
    const auto tied = std::partition(apart.begin(), apart.end(),
                                     [&](const auto& fold) { return !is_mixed[joined.leader_of(fold.first)]; });
    for (const auto& [from, to] : std::span(tied, apart.end())) joined.join(to, from);
    apart.erase(tied, apart.end());
  }
  size_t groups = 1;
  for (BufferId id = 0; id < memory_.size(); ++id) {
    if (origin[id] != kNone && joined.leader_of(id) == id) group_of_[id] = groups++;
  }
  for (BufferId id = 0; id < memory_.size(); ++id) group_of_[id] = group_of_[joined.leader_of(id)];
  groups_.resize(groups);
  for (const auto& [from, to] : apart) {
    groups_[group_of_[to]].awaited.push_back(origin[from]);
    groups_[group_of_[from]].waiting.push_back(group_of_[to]);
  }
}

// Constants mostly come in order, so the last of a group is the likeliest to be missing.
bool GraphConstants::is_complete(const Group& group, BufferId just_set) const {
  const auto is_set = [&](BufferId each) { return each == just_set || is_set_[each]; };
  return std::all_of(group.given.rbegin(), group.given.rend(), is_set) && std::ranges::all_of(group.awaited, is_set);
}

Buffer GraphConstants::uploaded(BufferId id, const void* host_data) const {
  Buffer buffer(device_, bytes_of_buffer(id));
  if (buffer.size() > 0) device_.upload({buffer.data()}, host_data, buffer.size());
  return buffer;
}

void GraphConstants::compute(const Group& group, const void* lent) {
  const auto address = [&](BufferId id) {
    return lent != nullptr && id == group.given[0] ? Address{const_cast<void*>(lent)} : address_of(id);
  };
  size_t workspace_size = 0;
  for (const BuiltStep& step : group.steps) workspace_size = std::max(workspace_size, step.workspace_size());
  const Buffer workspace = workspace_size > 0 ? Buffer(device_, workspace_size) : Buffer();
  for (const BufferId id : group.folded) memory_[id] = Buffer(device_, bytes_of_buffer(id));
  for (const BuiltStep& step : group.steps) step.run(address, {workspace.data()}, nullptr);
  device_.synchronize();
  for (const auto& [plan, view] : group.packings) {
    const Address start{address(view->buffer).data, byte_offset(*view, sizes_)};
    std::vector<std::byte> on_host(device_.shares_host_memory() ? 0 : tensor_of(plan->problem(), uid::b).bytes());
    if (!on_host.empty()) device_.download(on_host.data(), start, on_host.size());
    plan->set_constant(uid::b, on_host.empty() ? start.pointer() : on_host.data());
  }
  for (const BufferId id : group.folded) {
    if (!is_kept_[id]) memory_[id] = {};
  }
}

void GraphConstants::mark(BufferId given, bool is_set) {
  if (is_set_[given] != is_set) is_set ? --missing_count_ : ++missing_count_;
  is_set_[given] = is_set;
}

void GraphConstants::set(int64_t id, const void* host_data) {
  const BufferId buffer = given_.at(id);
  if (!is_used_[buffer]) return;
  const Group& group = groups_[group_of_[buffer]];
  mark(buffer, false);
  device_.synchronize();  // Queued executions may still read the memory that is replaced.
  const bool keeps = is_kept_[buffer] || group.given.size() > 1 || !group.awaited.empty();
  const bool borrows =
      !keeps && device_.shares_host_memory() && reinterpret_cast<uintptr_t>(host_data) % alignof(int64_t) == 0;
  if (!borrows) memory_[buffer] = uploaded(buffer, host_data);
  if (is_complete(group, buffer)) compute(group, borrows ? host_data : nullptr);
  for (const size_t other : group.waiting) {
    if (is_complete(groups_[other], buffer)) compute(groups_[other], nullptr);
  }
  if (!keeps) memory_[buffer] = {};
  mark(buffer, true);
}

std::optional<int64_t> GraphConstants::missing() const {
  for (BufferId id = 0; missing_count_ > 0; ++id) {
    const ScheduledBuffer& buffer = schedule_.buffers[id];
    if (buffer.kind == ScheduledBuffer::Kind::given && is_used_[id] && !is_set_[id]) return buffer.uid;
  }
  return std::nullopt;
}

size_t GraphConstants::bytes() const {
  size_t bytes = 0;
  for (const Buffer& buffer : memory_) bytes += buffer.size();
  for (const Group& group : groups_) {
    for (const Packing& packing : group.packings) bytes += packing.plan->constant_size();
  }
  return bytes;
}

}  // namespace hone::impl
