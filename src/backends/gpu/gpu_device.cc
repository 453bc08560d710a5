#include "backends/gpu/gpu_device.h"

#include "backends/gpu/memory_program.h"
#include "base/digest.h"
#include "base/fail.h"
#include "base/host.h"
#include "base/log.h"
#include "base/parallel.h"

namespace hone::impl::gpu {
namespace {

constexpr size_t kProgramsInMemory = 256;

}  // namespace

std::string source_of(const Stage& stage, std::string_view header) {
  return fmt::format("{}{}{}{}{}{}", stage.macros, header, kernel_source("storage.cl"), kernel_source(stage.common),
                     stage.prelude, stage.kernel);
}

std::string GpuDevice::key_of(const Stage& stage) const {
  return fmt::format("{} {}", fingerprint(), digest_of(compiler_version() + source_of(stage, header(stage))));
}

// Drivers do not check what they are given, so a binary is stored behind its digest.
std::optional<std::string> GpuDevice::cached_binary(const std::string& key) const {
  const std::optional<std::string> stored = binaries_ != nullptr ? binaries_->get(kBinaryKind, key) : std::nullopt;
  if (!stored || stored->size() <= kDigestLength) return std::nullopt;
  std::string binary = stored->substr(kDigestLength);
  return stored->starts_with(digest_of(key + binary)) ? std::optional(std::move(binary)) : std::nullopt;
}

void GpuDevice::keep(const Stage& stage, const Program& program) const {
  const std::string key = key_of(stage);
  if (binaries_ == nullptr || cached_binary(key)) return;
  const std::string binary = program.binary();
  if (!binary.empty()) binaries_->put(kBinaryKind, key, digest_of(key + binary) + binary);
}

std::shared_ptr<const Program> GpuDevice::program_for(const Stage& stage) const {
  const std::string key = key_of(stage);
  std::promise<std::shared_ptr<const Program>> promise;
  std::unique_lock lock(mutex_);
  const auto [place, is_new] = programs_.try_emplace(key, promise.get_future().share());
  const auto program = place->second;
  if (is_new) keys_.push_back(key);
  for (; keys_.size() > kProgramsInMemory; keys_.pop_front()) programs_.erase(keys_.front());
  lock.unlock();
  if (!is_new) return program.get();
  try {
    std::unique_ptr<Program> built;
    try {
      if (const auto binary = cached_binary(key)) built = load(stage, *binary);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a driver may refuse its own old binaries.
    }
    promise.set_value(built ? std::move(built) : compile(stage, source_of(stage, header(stage))));
  } catch (...) {
    promise.set_exception(std::current_exception());
    lock.lock();
    programs_.erase(key);  // It may have failed only for want of memory.
  }
  return program.get();
}

const MemoryKernels* GpuDevice::memory_kernels() const {
  const std::lock_guard lock(memory_mutex_);
  try {
    if (!memory_kernels_) memory_kernels_ = make_memory_kernels(*this);
  } catch (const Error& error) {
    memory_kernels_ = nullptr;
    log_info(fmt::format("tensors are copied to the host to be checked: {}", error.what()));
  }
  return memory_kernels_->get();
}

void GpuDevice::displace_cache(size_t bytes, const std::function<void(void*)>& overwrite) const {
  const MemoryKernels* kernels = memory_kernels();
  const std::lock_guard lock(memory_mutex_);
  const bool is_new = filler_.data() == nullptr;
  if (is_new) filler_ = Buffer(*this, bytes);
  if (is_new || kernels == nullptr) overwrite(filler_.data());
  if (kernels != nullptr) kernels->read({filler_.data()}, bytes);
}

void GpuDevice::let_go() {
  memory_kernels_.reset();
  programs_.clear();
  filler_ = {};
}

void GpuDevice::host_parallel(int64_t count, const std::function<void(int64_t)>& task) const {
  in_parallel(usable_cpus(), count, task);
}

}  // namespace hone::impl::gpu
