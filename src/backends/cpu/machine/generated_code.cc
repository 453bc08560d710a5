#include "backends/cpu/machine/generated_code.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <new>
#include <unordered_map>

#include "base/fork.h"
#include "base/log.h"
#include "base/once.h"

namespace hone::impl::cpu {
namespace {

using Mapping = std::shared_ptr<void>;

Mapping owning(void* start, size_t bytes) {
  if (start == MAP_FAILED) return nullptr;
  return {start, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

// Null if there is no descriptor to spare, or if any step is refused.
Mapping map_as_named_file(const std::string& description, const MachineCode& code) {
  constexpr size_t kLongestName = 249;
  // Writing beyond this limit would end the process with a signal.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < code.size()) return nullptr;
  const int file = memfd_create(("hone:" + description).substr(0, kLongestName).c_str(), MFD_CLOEXEC);
  if (file < 0) return nullptr;
  void* start = write(file, code.data(), code.size()) == std::ssize(code)
                    ? mmap(nullptr, code.size(), PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_POPULATE, file, 0)
                    : MAP_FAILED;
  close(file);
  return owning(start, code.size());
}

// Null if the system refuses.
Mapping map_anonymously(const MachineCode& code) {
  Mapping mapping =
      owning(mmap(nullptr, code.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), code.size());
  if (!mapping) throw std::bad_alloc();
  std::memcpy(mapping.get(), code.data(), code.size());
  if (mprotect(mapping.get(), code.size(), PROT_READ | PROT_EXEC) == 0) return mapping;
  if (errno == ENOMEM) throw std::bad_alloc();
  return nullptr;
}

class CodeCache {
 public:
  Mapping find(const std::string& description) {
    const std::lock_guard lock(mutex_);
    const auto found = known_.find(description);
    return found != known_.end() ? found->second.lock() : nullptr;
  }

  void add(const std::string& description, const Mapping& mapping) {
    const std::lock_guard lock(mutex_);
    known_[description] = kept_[added_ % kept_.size()] = mapping;
    if (++added_ % kept_.size() == 0) std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
  }

  void note_refusal() {
    if (!refusal_noted_.exchange(true) && info_wanted())
      log_info("the system refuses executable memory, so slower portable kernels stand in for generated ones");
  }

 private:
  Mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<void>> known_;
  std::array<Mapping, GeneratedCode::kKeptUnused> kept_;
  size_t added_ = 0;
  std::atomic<bool> refusal_noted_ = false;
};

}  // namespace

GeneratedCode::GeneratedCode(const std::string& description, const std::function<MachineCode()>& generate) {
  CodeCache& cache = *made_once([] { return std::make_unique<CodeCache>(); });
  if ((mapping_ = cache.find(description))) return;
  constexpr uint8_t kTrap = 0xCC;
  MachineCode code = generate();
  code.insert(code.begin(), kEntryOffset, kTrap);
  mapping_ = map_as_named_file(description, code);
  if (!mapping_) mapping_ = map_anonymously(code);
  mapping_ ? cache.add(description, mapping_) : cache.note_refusal();
}

}  // namespace hone::impl::cpu
