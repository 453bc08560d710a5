// What the kernels of all six primitives share: their threads, and how work is dealt out to them.
#pragma once

#include <algorithm>

#include "backends/cpu/machine/float_state.h"
#include "backends/cpu/primitives/nest.h"
#include "backends/cpu/primitives/primitives.h"

namespace hone::impl::cpu::primitives {

// Work is counted in elements that pass through a simple kernel. This much takes a few microseconds, which is several
// times what it takes to hand a task to another thread.
constexpr int64_t kTaskWork = 16 << 10;

// How many threads the work is worth.
inline int64_t threads_for(int64_t work, const Processor& processor) {
  return std::clamp<int64_t>(work / kTaskWork, 1, processor.threads);
}

// Items in the order of memory, in equal runs. A thread starts on the same fraction of every tensor, and so finds in
// its cache what it wrote in the layer before.
class Shares {
 public:
  Shares() = default;
  Shares(int64_t items, int64_t work, const Processor& processor)
      : items_(items), threads_(threads_for(work, processor)) {
    // A few tasks for each thread let the others make up for one that is late.
    constexpr int64_t kMostTasksEach = 4;
    const int64_t each = threads_ == 1 ? 1 : std::clamp<int64_t>(work / (kTaskWork * threads_), 1, kMostTasksEach);
    tasks_ = std::min(items, threads_ * each);
  }

  // Calls work(range of items).
  template <class Work>
  void for_each(const Team& team, const Work& work) const {
    if (tasks_ == 1) return work(Range{0, items_});
    team.limited_to(threads_).for_each(tasks_,
                                       [&](int64_t task, int64_t /*worker*/) { work(share_of(items_, tasks_, task)); });
  }

 private:
  int64_t items_ = 0, threads_ = 1, tasks_ = 0;
};

class StepKernel : public PrimitiveKernel {
 public:
  StepKernel(const Primitive& primitive, const Processor& processor)
      : team_(processor.team), inputs_(int64_t(primitive.inputs.size())) {}

  size_t workspace_size() const final { return 0; }
  void run(const Launch& launch) const final {
    Pointers tensors{};
    for (int64_t id = kPrimitiveOutput; id <= inputs_; ++id) tensors[id] = launch.tensors[id].pointer();
    const FloatScope scope(Denormals::keep);
    run_on(tensors, team_.run_by(static_cast<const hone_parallel_for*>(launch.queue), scope.found().control));
  }

  virtual void run_on(const Pointers& tensors, const Team& team) const = 0;

 private:
  Team team_;
  int64_t inputs_;
};

// A faster kernel if the map quantises and has one, and otherwise `general`.
std::unique_ptr<StepKernel> requantizing_or(std::unique_ptr<StepKernel> general, const MapStep& step,
                                            const Primitive& primitive, const Processor& processor);

std::unique_ptr<Kernel> kernel_for(const MapStep& step, const Primitive& primitive, const Processor& processor);
std::unique_ptr<Kernel> kernel_for(const ReduceStep& step, const Primitive& primitive, const Processor& processor);
std::unique_ptr<Kernel> kernel_for(const NormalizeStep& step, const Primitive& primitive, const Processor& processor);
std::unique_ptr<Kernel> kernel_for(const PoolStep& step, const Primitive& primitive, const Processor& processor);
std::unique_ptr<Kernel> kernel_for(const ResizeStep& step, const Primitive& primitive, const Processor& processor);
std::unique_ptr<Kernel> kernel_for(const GatherStep& step, const Primitive& primitive, const Processor& processor);

}  // namespace hone::impl::cpu::primitives
