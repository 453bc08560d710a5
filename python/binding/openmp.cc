// The host program's threads.
#include <dlfcn.h>
#include <nanobind/stl/string.h>

#include "base/affinity.h"
#include "binding.h"
#include "hone/error.hpp"
#include "hone/hone.h"

namespace hone::python {
namespace {

// A parallel-for on the OpenMP runtime that a loaded library uses. GNU's, LLVM's and Intel's all have these entries.
class OpenMp {
 public:
  explicit OpenMp(const std::string& path) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);  // Never closed, so the entries stay valid.
    if (library == nullptr) throw Error(Status::invalid, "openmp: this process has not loaded " + path);
    parallel_ = reinterpret_cast<decltype(parallel_)>(dlsym(library, "GOMP_parallel"));
    thread_ = reinterpret_cast<decltype(thread_)>(dlsym(library, "omp_get_thread_num"));
    threads_ = reinterpret_cast<decltype(threads_)>(dlsym(library, "omp_get_num_threads"));
    if (parallel_ == nullptr || thread_ == nullptr || threads_ == nullptr)
      throw Error(Status::unsupported, "openmp: " + path + " uses no OpenMP runtime");
  }
  OpenMp(const OpenMp&) = delete;
  OpenMp& operator=(const OpenMp&) = delete;

  uintptr_t queue() const { return address(&parallel_for_); }

 private:
  struct Job {
    const OpenMp* pool;
    int64_t count;
    void (*task)(void*, int64_t);
    void* data;
  };

  static void work(void* data) {
    const Job& job = *static_cast<const Job*>(data);
    for (int64_t i = job.pool->thread_(); i < job.count; i += job.pool->threads_()) job.task(job.data, i);
  }

  // It takes the host's whole team, as a runtime ends and starts threads when the size of its team changes.
  static void run(void* self, int64_t count, void (*task)(void*, int64_t), void* data) {
    Job job{static_cast<const OpenMp*>(self), count, task, data};
    job.pool->parallel_(work, &job, 0, 0);
  }

  void (*parallel_)(void (*)(void*), void*, unsigned threads, unsigned flags);
  int (*thread_)();
  int (*threads_)();
  const hone_parallel_for parallel_for_{run, this};
};

}  // namespace

void bind_openmp(nb::module_& module) {
  nb::class_<OpenMp>(module, "OpenMp").def(nb::init<const std::string&>()).def_prop_ro("queue", &OpenMp::queue);
  module.def("unpinned", [](const nb::callable& action) {
    const impl::Unpinned unpinned;
    return action();
  });
}

}  // namespace hone::python
