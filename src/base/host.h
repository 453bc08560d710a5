// How much of the host the process may use.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

namespace hone::impl {

struct HostLimits {
  int64_t cpus = INT64_MAX, bytes = INT64_MAX;
};
// The tightest that the process's cgroups set, of version 1 or 2. `root` is the folder that holds proc and sys.
HostLimits cgroup_limits(const std::string& root = "");

// By its affinity and its cgroup's quota.
int usable_cpus();
// The usable CPUs, or fewer where $OMP_NUM_THREADS says so, as launchers that start a process for each core do.
int default_threads();
// In bytes, by the machine's size, its cgroup's limits and its own resource limits.
int64_t usable_memory();

// In bytes.
struct CoreCaches {
  int64_t l1 = 0, l2 = 0;
  auto operator<=>(const CoreCaches&) const = default;
};
// Those of the performance cores of an x86 processor that has cores of several kinds, and nothing for any other.
std::optional<CoreCaches> hybrid_caches(const std::string& root = "");

}  // namespace hone::impl
