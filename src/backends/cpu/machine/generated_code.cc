#include "backends/cpu/machine/generated_code.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>
#include <unordered_map>

#include "base/fork.h"
#include "base/log.h"
#include "base/once.h"

namespace hone::impl::cpu {
namespace {

using Mapping = std::shared_ptr<void>;

// Null, with errno set, if any step is refused.
Mapping map_executable(const std::string& description, const MachineCode& code) {
  constexpr size_t kLongestName = 249;
  const int file = memfd_create(("hone:" + description).substr(0, kLongestName).c_str(), MFD_CLOEXEC);
  if (file < 0) return nullptr;
  void* start = write(file, code.data(), code.size()) == std::ssize(code)
                    ? mmap(nullptr, code.size(), PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_POPULATE, file, 0)
                    : MAP_FAILED;
  close(file);
  if (start == MAP_FAILED) return nullptr;
  return {start, [bytes = code.size()](void* mapped) { munmap(mapped, bytes); }};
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

  void note_refusal(int error) {
    if (refusal_noted_.exchange(true) || !info_wanted()) return;
    log_info("the system refuses executable memory (" + std::generic_category().message(error) +
             "), so slower portable kernels run in place of generated ones");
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
  mapping_ = map_executable(description, generate());
  mapping_ ? cache.add(description, mapping_) : cache.note_refusal(errno);
}

}  // namespace hone::impl::cpu
