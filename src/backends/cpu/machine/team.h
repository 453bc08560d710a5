// The threads on which one run of a kernel works: the device's pool, or the caller's parallel-for.
#pragma once

#include <cstdint>

#include "backends/cpu/machine/thread_pool.h"
#include "base/cancellation.h"
#include "hone/hone.h"

namespace hone::impl::cpu {

class Team {
 public:
  Team(ThreadPool& pool, int size) : pool_(&pool), size_(size) {}

  Team limited_to(int64_t size) const {
    Team team = *this;
    if (size < size_) team.size_ = static_cast<int>(size);
    return team;
  }

  // `callers` may be null. It is called with the floating-point control that the host gave this thread, because any
  // thread that it starts inherits that control and keeps it.
  Team run_by(const hone_parallel_for* callers, uint64_t hosts_control) const {
    Team team = *this;
    team.callers_ = callers;
    team.hosts_control_ = hosts_control;
    return team;
  }

  // For a loop inside a task. It runs on that task's thread, and is not cancelled, because a task must not throw.
  Team within_task() const {
    Team team = limited_to(1);
    team.nested_ = true;
    return team;
  }

  // Calls task(index, worker) for every index below `count`. No two tasks run at once with the same `worker`, which is
  // below the team's size. Which worker gets a task varies, so nothing but scratch memory may depend on it.
  // Every task runs with the calling thread's floating-point control.
  // Throws Cancelled, with some tasks left out, if the calling thread's work is cancelled.
  template <class Task>
  void for_each(int64_t count, const Task& task) const {
    if (count <= 1 || nested_ || (size_ <= 1 && Cancellation::current() == nullptr)) {
      for (int64_t index = 0; index < count; ++index) task(index, 0);
      return;
    }
    share(
        count, [](const void* t, int64_t index, int64_t worker) { (*static_cast<const Task*>(t))(index, worker); },
        &task);
  }

 private:
  void share(int64_t count, void (*call)(const void*, int64_t, int64_t), const void* task) const;

  ThreadPool* pool_;
  const hone_parallel_for* callers_ = nullptr;
  uint64_t hosts_control_ = 0;
  int size_;
  bool nested_ = false;
};

}  // namespace hone::impl::cpu
