#include "backends/cpu/machine/team.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "backends/cpu/machine/float_state.h"
#include "base/integers.h"

namespace hone::impl::cpu {
namespace {

// Each worker starts on its own range of tasks, so that it gets the same data in every run. Then it steals.
struct Claims {
  static constexpr int64_t kMostRuns = 64;
  struct alignas(kCacheLine) Run {
    int64_t next;
    int64_t end;
  };

  void (*call)(const void*, int64_t, int64_t);
  const void* task;
  Cancellation* cancellation;
  uint64_t control;
  int64_t run_count;
  std::array<Run, kMostRuns> runs;

  static void work(void* data, int64_t worker) {
    Claims& claims = *static_cast<Claims*>(data);
    const FloatScope scope(claims.control);
    for (int64_t i = 0; i < claims.run_count; ++i) {
      Run& run = claims.runs[(worker + i) % claims.run_count];
      const std::atomic_ref next(run.next);
      while (next.load(std::memory_order_relaxed) < run.end) {
        if (claims.cancellation != nullptr && claims.cancellation->requested()) return;
        const int64_t index = next.fetch_add(1, std::memory_order_relaxed);
        if (index < run.end) claims.call(claims.task, index, worker);
      }
    }
  }
};

}  // namespace

void Team::share(int64_t count, void (*call)(const void*, int64_t, int64_t), const void* task) const {
  const int64_t workers = std::min<int64_t>(size_, count);
  Claims claims;  // Left uninitialised: it is 4 KiB, and most runs are unused.
  claims.call = call;
  claims.task = task;
  claims.cancellation = Cancellation::current();
  claims.control = FloatState::current().control;
  claims.run_count = std::min(workers, Claims::kMostRuns);
  for (int64_t i = 0; i < claims.run_count; ++i) {
    const Range run = share_of(count, claims.run_count, i);
    claims.runs[i] = {run.begin, run.end};
  }
  if (workers <= 1) {
    Claims::work(&claims, 0);
  } else if (callers_ != nullptr) {
    const FloatScope scope(hosts_control_);
    callers_->run(callers_->self, workers, Claims::work, &claims);
  } else {
    pool_->offer(static_cast<int>(workers), Claims::work, &claims);
  }
  if (claims.cancellation != nullptr) claims.cancellation->pass_on();
}

}  // namespace hone::impl::cpu
