#include "base/host.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <set>

#include "base/affinity.h"
#include "base/integers.h"
#include "base/words.h"

namespace hone::impl {
namespace {

// The first two numbers of a file of the kernel's; 0 for "max", or where there is no such file.
std::array<int64_t, 2> numbers_in(const std::string& path) {
  std::array<int64_t, 2> numbers{};
  std::ifstream(path) >> numbers[0] >> numbers[1];
  return numbers;
}

// In version 1, the least limit of a cgroup and of those above it, even of those that a container does not show.
int64_t hierarchical_memory_limit(const std::string& folder) {
  std::ifstream statistics(folder + "memory.stat");
  int64_t value = 0;
  for (std::string name; statistics >> name >> value;) {
    if (name == "hierarchical_memory_limit") return value;
  }
  return 0;
}

// A container may have its own cgroup mounted at the top, while the path still starts from the host's. So this is the
// longest tail of the path that exists below `top`.
std::string mounted_part(const std::string& top, std::string path) {
  std::error_code ignored;
  while (!path.empty() && !std::filesystem::is_directory(top + path, ignored)) path.erase(0, path.find('/', 1));
  return path == "/" ? "" : path;
}

// Visits the process's cgroups that have this controller, and all above them, whose limits hold too.
void for_each_cgroup(const std::string& root, std::string_view controller,
                     const std::function<void(const std::string& folder)>& visit) {
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {  // As 4:cpu,cpuacct:/jobs/7, or in version 2 0::/jobs/7.
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3 || (!fields[1].empty() && std::ranges::count(split(fields[1], ','), controller) == 0))
      continue;
    std::string folder = root + "/sys/fs/cgroup/" + (fields[1].empty() ? "" : std::string(controller));
    const std::string path = mounted_part(folder, line.substr(fields[0].size() + fields[1].size() + 2));
    for (const std::string& name : split(path, '/')) visit(folder += name + '/');
  }
}

}  // namespace

HostLimits cgroup_limits(const std::string& root) {
  HostLimits limits;
  for_each_cgroup(root, "cpu", [&](const std::string& folder) {
    const std::array of_version_1{numbers_in(folder + "cpu.cfs_quota_us")[0],
                                  numbers_in(folder + "cpu.cfs_period_us")[0]};
    for (const auto [quota, period] : {numbers_in(folder + "cpu.max"), of_version_1}) {
      if (quota > 0 && period > 0) limits.cpus = std::min(limits.cpus, ceil_div(quota, period));
    }
  });
  for_each_cgroup(root, "memory", [&](const std::string& folder) {
    // Above memory.high nothing is killed, but the process is throttled almost to a stop.
    for (const int64_t bytes : {numbers_in(folder + "memory.max")[0], numbers_in(folder + "memory.high")[0],
                                numbers_in(folder + "memory.limit_in_bytes")[0], hierarchical_memory_limit(folder)}) {
      if (bytes > 0) limits.bytes = std::min(limits.bytes, bytes);
    }
  });
  return limits;
}

int usable_cpus() { return static_cast<int>(std::clamp<int64_t>(cpus_of_process(), 1, cgroup_limits().cpus)); }

int default_threads() {
  const int cpus = usable_cpus();
  const char* variable = std::getenv("OMP_NUM_THREADS");
  if (variable == nullptr) return cpus;
  // It lists a number for each level of nesting. A value with no meaning is passed over, as OpenMP's runtimes do.
  const int64_t asked = to_integer(trimmed(split(variable, ',').front())).value_or(0);
  return asked > 0 && asked < cpus ? static_cast<int>(asked) : cpus;
}

int64_t usable_memory() {
  rlim_t bytes = std::min<int64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), cgroup_limits().bytes);
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) bytes = std::min(bytes, limit.rlim_cur);
  }
  return static_cast<int64_t>(bytes);
}

std::optional<CoreCaches> hybrid_caches(const std::string& root) {
  std::set<CoreCaches> kinds;
  std::error_code ignored;
  for (const auto& cpu : std::filesystem::directory_iterator(root + "/sys/devices/system/cpu", ignored)) {
    // Index 0 is the L1 for data and index 2 the L2, each as in "48K". A CPU that is offline has neither.
    const CoreCaches caches{numbers_in(cpu.path() / "cache/index0/size")[0] << 10,
                            numbers_in(cpu.path() / "cache/index2/size")[0] << 10};
    if (caches.l1 > 0 && caches.l2 > 0) kinds.insert(caches);
  }
  // Performance cores have the larger L1. The L2 of efficiency cores may be larger, as several share it.
  return kinds.size() > 1 ? std::optional(*kinds.rbegin()) : std::nullopt;
}

}  // namespace hone::impl
