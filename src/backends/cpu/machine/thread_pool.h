// The CPU device's threads.
//
// Layers last tens of microseconds, so helpers spin between jobs, and sleep only after a pause. The caller always works
// too, and withdraws the job from any helper that has not started by the time it is done: it waits only for those
// that have. A forked child starts helpers of its own with its first job, and so does a pool whose threads were ended.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "backends/cpu/machine/machine.h"
#include "base/fork.h"

namespace hone::impl::cpu {

class ThreadPool {
 public:
  using Job = void (*)(void* data, int64_t worker);

  struct Borrowed {};

  explicit ThreadPool(int threads);
  // It starts no threads. Others come to serve() it, at any time or never, until they are dismissed.
  ThreadPool(int threads, Borrowed /*unused*/) : helpers_(threads - 1) {}
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // Calls job(data, 0) on this thread, and offers workers 1 to `workers` - 1 to the helpers. Any offer may lapse, so
  // worker 0 must be able to do all the work. A caller who finds the pool busy works alone. The job must not throw.
  void offer(int workers, Job job, void* data);
  // Ends its own threads, unless a job is running.
  void end_threads();

  void serve(int64_t worker);
  void dismiss();

 private:
  enum State : int { idle, asleep, offered, working, stopping };
  struct alignas(2 * kCacheLine) Helper {
    std::atomic<State> state{idle};
    Job job = nullptr;
    void* data = nullptr;
    std::unique_ptr<std::thread> thread;
  };

  void start();
  void stop();
  void restart() noexcept;

  std::vector<Helper> helpers_;
  std::atomic<int> busy_in_ = 0;  // The fork generation of the caller that has the pool, so a parent's claim lapses.
  Origin started_in_;
  bool has_ended_ = false;
};

}  // namespace hone::impl::cpu
