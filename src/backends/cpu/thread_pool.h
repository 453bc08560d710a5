// The CPU device's threads.
//
// Layers last tens of microseconds, so helpers spin between jobs, and sleep only after a pause. The caller always works
// too, and withdraws the job from any helper that has not started by the time it is done: a helper that is asleep, has
// lost its core, or did not survive a fork delays nobody.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

namespace hone::impl::cpu {

constexpr int64_t kCacheLine = 64;

class ThreadPool {
 public:
  using Job = void (*)(void* data, int64_t worker);

  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // Calls job(data, 0) on this thread, and offers workers 1 to `workers` - 1 to the helpers. Any offer may lapse, so
  // worker 0 must be able to do all the work. A caller who finds the pool busy works alone. The job must not throw.
  void offer(int workers, Job job, void* data);

 private:
  enum State : int { idle, asleep, offered, working, stopping };
  struct alignas(2 * kCacheLine) Helper {
    std::atomic<State> state{idle};
    Job job = nullptr;
    void* data = nullptr;
    std::unique_ptr<std::thread> thread;
  };

  static void serve(Helper& helper, int64_t worker);
  void stop();

  std::vector<Helper> helpers_;
  std::atomic_flag busy_;
  pid_t process_;
};

}  // namespace hone::impl::cpu
