// The workspaces of a session. There is one for each call that runs at the same time, and all regions share them.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "base/fork.h"
#include "engine/device.h"

namespace hone::impl::provider {

class Workspaces {
 public:
  explicit Workspaces(const Device& device) : device_(device) {}

  // Calls `use` with memory of at least this size.
  template <class Use>
  void lend(size_t bytes, const Use& use) {
    Buffer buffer = take();
    if (buffer.size() < bytes) {
      buffer = {};
      // Sizes that creep up, as a cache of keys does, then seldom need a new one. Untouched pages cost nothing.
      buffer = Buffer(device_, bytes + bytes / 4);
    }
    use(buffer.data());
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(buffer));
  }

 private:
  Buffer take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return {};
    Buffer buffer = std::move(idle_.back());
    idle_.pop_back();
    return buffer;
  }

  const Device& device_;
  Mutex mutex_;
  std::vector<Buffer> idle_;
};

}  // namespace hone::impl::provider
