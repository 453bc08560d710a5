// The CPUs of the process, as opposed to those of the calling thread.
//
// Linux keeps an affinity only for each thread, and new threads and processes inherit it. Under OMP_PROC_BIND and its
// like, an OpenMP runtime pins the program's threads to one place each, which must not confine hone to that place. An
// affinity from taskset or from the program itself must. The runtime tells the two apart: it knows its places, which it
// chose among the CPUs that the process had.
#pragma once

#include <sched.h>

#include <array>
#include <optional>

namespace hone::impl {

using CpuSet = std::array<cpu_set_t, 16>;  // One has room for only 1,024.

// How many CPUs the calling thread may run on, or all of OpenMP's places hold if it is pinned to one of them.
int cpus_of_process();

// Threads and processes that the calling thread starts while this lives may run on all the CPUs of the process.
class Unpinned {
 public:
  Unpinned();
  ~Unpinned();
  Unpinned(const Unpinned&) = delete;
  Unpinned& operator=(const Unpinned&) = delete;

 private:
  std::optional<CpuSet> place_;
};

}  // namespace hone::impl
