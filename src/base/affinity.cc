#include "base/affinity.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace hone::impl {
namespace {

std::optional<CpuSet> affinity_of_thread() {
  CpuSet cpus{};
  if (sched_getaffinity(0, sizeof cpus, cpus.data()) != 0) return std::nullopt;
  return cpus;
}

// Such as libgomp, libomp and libiomp5. Python's packages bring their own, under names with a hash, and load them
// privately, so a look-up by name or in the global scope would miss them.
std::vector<std::string> loaded_openmp_runtimes() {
  std::vector<const char*> paths;
  paths.reserve(64);  // An exception must not pass through the loader, which holds a lock.
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* data) {
        auto& found = *static_cast<std::vector<const char*>*>(data);
        const std::string_view path = library->dlpi_name;
        if (path.find("omp", path.rfind('/') + 1) != std::string_view::npos) found.push_back(library->dlpi_name);
        return int(found.size() == found.capacity());
      },
      &paths);
  return {paths.begin(), paths.end()};
}

std::vector<CpuSet> places_of_runtime(const std::string& path) {
  const std::unique_ptr<void, int (*)(void*)> library(dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD), dlclose);
  if (!library) return {};
  const auto count = reinterpret_cast<int (*)()>(dlsym(library.get(), "omp_get_num_places"));
  const auto size_of = reinterpret_cast<int (*)(int)>(dlsym(library.get(), "omp_get_place_num_procs"));
  const auto list = reinterpret_cast<void (*)(int, int*)>(dlsym(library.get(), "omp_get_place_proc_ids"));
  if (count == nullptr || size_of == nullptr || list == nullptr) return {};
  // LLVM's and Intel's runtimes start when they are asked, and abort the process if another copy has started before.
  // This one entry starts nothing, and a runtime that knows no threads has pinned none.
  const auto known_threads = reinterpret_cast<int (*)(void*)>(dlsym(library.get(), "__kmpc_global_num_threads"));
  if (known_threads != nullptr && known_threads(nullptr) == 0) return {};
  const auto ask = [&] {
    std::vector<CpuSet> places(count());
    for (int place = 0; place < std::ssize(places); ++place) {
      std::vector<int> cpus(size_of(place));
      list(place, cpus.data());
      for (const int cpu : cpus) CPU_SET_S(cpu, sizeof(CpuSet), places[place].data());
    }
    return places;
  };
  // They also pin a thread that asks for the first time, which must not happen to the caller's.
  return std::async(std::launch::async | std::launch::deferred, ask).get();
}

// The CPUs of all of OpenMP's places, if `own` is one of them.
std::optional<CpuSet> places_round(const CpuSet& own) {
  // No runtime pins threads unless one of these tells it to.
  constexpr std::array kVariables{"OMP_PROC_BIND", "OMP_PLACES", "KMP_AFFINITY", "GOMP_CPU_AFFINITY"};
  if (std::ranges::none_of(kVariables, [](const char* name) { return std::getenv(name) != nullptr; }))
    return std::nullopt;
  CpuSet all{};
  bool is_a_place = false;
  for (const std::string& runtime : loaded_openmp_runtimes()) {
    for (const CpuSet& place : places_of_runtime(runtime)) {
      CPU_OR_S(sizeof all, all.data(), all.data(), place.data());
      is_a_place = is_a_place || CPU_EQUAL_S(sizeof own, own.data(), place.data());
    }
  }
  return is_a_place ? std::optional(all) : std::nullopt;
}

}  // namespace

int cpus_of_process() {
  const std::optional<CpuSet> own = affinity_of_thread();
  if (!own) return int(std::thread::hardware_concurrency());
  const CpuSet cpus = places_round(*own).value_or(*own);
  return CPU_COUNT_S(sizeof cpus, cpus.data());
}

Unpinned::Unpinned() {
  const std::optional<CpuSet> own = affinity_of_thread();
  const std::optional<CpuSet> all = own ? places_round(*own) : std::nullopt;
  if (all && sched_setaffinity(0, sizeof(CpuSet), all->data()) == 0) place_ = own;
}

Unpinned::~Unpinned() {
  if (place_) sched_setaffinity(0, sizeof(CpuSet), place_->data());
}

}  // namespace hone::impl
