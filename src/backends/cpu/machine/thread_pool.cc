#include "backends/cpu/machine/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <span>
#include <system_error>

#include "base/affinity.h"
#include "base/fail.h"

namespace hone::impl::cpu {
namespace {

// Long enough to bridge the gaps between a network's layers; short enough to be a good guest.
constexpr std::chrono::milliseconds kSpinTime{2};
// About 5 to 10 microseconds. Yielding this often hands the core over, should the thread we wait for be queued on it.
constexpr int kSpinsPerYield = 256;

// Returns true each time it has yielded.
bool spin(int& spins) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
  if (++spins < kSpinsPerYield) return false;
  spins = 0;
  std::this_thread::yield();
  return true;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : helpers_(threads - 1) {
  try {
    start();
  } catch (const std::system_error& error) {
    stop();
    fail(Status::device_error, "threads={}: cannot start that many: {}", threads, error.what());
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::start() {
  started_in_ = {};
  has_ended_ = false;
  const Unpinned unpinned;
  int64_t worker = 0;
  for (Helper& helper : helpers_) {
    helper.thread = std::make_unique<std::thread>(&ThreadPool::serve, this, ++worker);
  }
}

void ThreadPool::restart() noexcept {
  stop();
  for (Helper& helper : helpers_) helper.state = idle;
  try {
    start();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): offers to the missing helpers lapse.
  }
}

void ThreadPool::dismiss() {
  for (Helper& helper : helpers_) {
    if (helper.state.exchange(stopping) == asleep) helper.state.notify_one();
  }
}

void ThreadPool::stop() {
  if (!started_in_.is_inherited()) dismiss();
  for (Helper& helper : helpers_) {
    // A forked child has the handles but not the threads, and may neither join nor destroy them.
    if (started_in_.is_inherited()) abandon(helper.thread);
    if (helper.thread) helper.thread->join();
    helper.thread.reset();
  }
}

void ThreadPool::end_threads() {
  if (busy_in_.exchange(fork_generation(), std::memory_order_acquire) == fork_generation()) return;
  stop();
  has_ended_ = true;
  busy_in_.store(0, std::memory_order_release);
}

void ThreadPool::offer(int workers, Job job, void* data) {
  const int generation = fork_generation();
  if (workers <= 1 || busy_in_.exchange(generation, std::memory_order_acquire) == generation) return job(data, 0);
  if (has_ended_ || started_in_.is_inherited()) restart();
  const auto invited = std::span(helpers_).first(std::min<size_t>(workers - 1, helpers_.size()));
  for (Helper& helper : invited) {
    helper.job = job;
    helper.data = data;
    if (helper.state.exchange(offered) == asleep) helper.state.notify_one();
  }
  job(data, 0);
  for (Helper& helper : invited) {
    State state = helper.state.load(std::memory_order_acquire);
    if (state == offered && helper.state.compare_exchange_strong(state, idle)) continue;
    for (int spins = 0; helper.state.load(std::memory_order_acquire) == working;) spin(spins);
  }
  busy_in_.store(0, std::memory_order_release);
}

void ThreadPool::serve(int64_t worker) {
  using Clock = std::chrono::steady_clock;
  Helper& helper = helpers_[worker - 1];
  Clock::time_point last_active = Clock::now();
  for (int spins = 0;;) {
    State state = helper.state.load(std::memory_order_acquire);
    if (state == stopping) return;
    if (state == offered && helper.state.compare_exchange_strong(state, working)) {
      helper.job(helper.data, worker);
      helper.state.store(idle, std::memory_order_release);
      last_active = Clock::now();
      spins = 0;
    } else if (state == idle && spin(spins) && Clock::now() - last_active > kSpinTime &&
               helper.state.compare_exchange_strong(state, asleep)) {
      helper.state.wait(asleep);
      last_active = Clock::now();
    }
  }
}

}  // namespace hone::impl::cpu
