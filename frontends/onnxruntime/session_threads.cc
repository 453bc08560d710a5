#include "frontends/onnxruntime/session_threads.h"

#include <atomic>
#include <utility>

#include "backends/cpu/machine/thread_pool.h"

namespace hone::impl::provider {
namespace {

template <class Task>
void in_parallel(const OrtKernelContext* call, int64_t count, Task task) {
  check(host().KernelContext_ParallelFor(
      call, [](void* own, size_t index) { (*static_cast<Task*>(own))(int64_t(index)); }, count, 0, &task));
}

template <class Run>
hone_parallel_for parallel_for_of(Run& run) {
  return {[](void* own, int64_t count, cpu::ThreadPool::Job job, void* data) {
            (*static_cast<Run*>(own))(count, job, data);
          },
          &run};
}

}  // namespace

int64_t run_loop_by_loop(const OrtKernelContext* call, const ThreadedWork& work) {
  int64_t loops = 0;
  auto run = [&](int64_t count, cpu::ThreadPool::Job job, void* data) {
    ++loops;
    in_parallel(call, count, [&](int64_t index) { job(data, index); });
  };
  hone_parallel_for queue = parallel_for_of(run);
  work(&queue);
  return loops;
}

// The host may run its tasks in any order, or one after the other. So the first task to start runs `work`, and the
// others serve its loops as workers. It never waits for a worker that has not started.
void run_holding_threads(const OrtKernelContext* call, int threads, const ThreadedWork& work) {
  cpu::ThreadPool pool(threads, cpu::ThreadPool::Borrowed{});
  // An offer may lapse, which hone's kernels allow: their first task takes over what no other has started.
  auto run = [&](int64_t count, cpu::ThreadPool::Job job, void* data) { pool.offer(int(count), job, data); };
  hone_parallel_for queue = parallel_for_of(run);
  std::atomic<int> arrivals = 0;
  std::exception_ptr error;
  in_parallel(call, threads, [&](int64_t /*index*/) {
    if (const int worker = arrivals++; worker > 0) return pool.serve(worker);
    try {
      work(&queue);
    } catch (...) {
      error = std::current_exception();
    }
    pool.dismiss();
  });
  if (error) std::rethrow_exception(error);
}

}  // namespace hone::impl::provider
