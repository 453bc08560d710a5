// The constants of a graph's plan: those that the caller gives, what is folded from them, and what is packed.
//
// Constants that are folded together form a group, which is computed as soon as the caller has set all of them.
// Afterwards only what executions read is kept, so weights that are only packed are held once. If a group has several
// given constants, as a concatenation of weights does, they are kept too, since any one of them may be set again.
//
// A small value that comes from one constant alone, such as the sums of a filter, is kept instead of that constant. It
// belongs to that constant's group, and other groups that need it wait until that group has been computed.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "plan/graph/step_plans.h"

namespace hone::impl {

class GraphConstants {
 public:
  // The arguments must outlive it. `sizes` are any of the graph's. It borrows what the `parent` holds of the
  // `inherited` buffers, and packs nothing for the steps that the plans have inherited.
  GraphConstants(const Device& device, const Schedule& schedule, const StepPlans& plans, const SizeValues& sizes,
                 const GraphConstants* parent = nullptr, std::span<const std::optional<BufferId>> inherited = {});

  // The uid must be that of a constant. If it throws, the constant counts as not set.
  void set(int64_t uid, const void* host_data);
  bool is_needed(int64_t uid) const { return is_used_[given_.at(uid)]; }
  size_t bytes_of_given(int64_t uid) const { return bytes_of_buffer(given_.at(uid)); }
  // The uid of a constant that is needed and has not been set.
  std::optional<int64_t> missing() const;
  Address address_of(BufferId buffer) const {
    return {borrowed_[buffer] != nullptr ? borrowed_[buffer] : memory_[buffer].data()};
  }
  size_t bytes() const;

 private:
  struct Packing {
    Plan* plan;
    const View* view;
  };
  struct Group {
    std::vector<BufferId> given, folded;
    std::vector<BufferId> awaited;  // Given constants of other groups.
    std::vector<size_t> waiting;    // The groups that await this one's.
    std::vector<BuiltStep> steps;
    std::vector<Packing> packings;
  };

  size_t bytes_of_buffer(BufferId buffer) const { return size_t(schedule_.buffers[buffer].bytes.most()); }
  void use(BufferId buffer) { is_used_[buffer] = borrowed_[buffer] == nullptr; }
  void find_groups();
  bool is_complete(const Group& group, BufferId just_set) const;
  Buffer uploaded(BufferId id, const void* host_data) const;
  // `lent` is host memory that stands in for the group's only given constant, or null.
  void compute(const Group& group, const void* lent);
  void mark(BufferId given, bool is_set);

  const Device& device_;
  const Schedule& schedule_;
  const SizeValues sizes_;
  std::unordered_map<int64_t, BufferId> given_;
  // These are by buffer.
  std::vector<Buffer> memory_;
  std::vector<void*> borrowed_;
  std::vector<size_t> group_of_;
  std::vector<bool> is_used_, is_kept_, is_set_;
  // The first holds what depends on literals alone.
  std::vector<Group> groups_;
  size_t missing_count_ = 0;
};

}  // namespace hone::impl
