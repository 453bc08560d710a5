// The candidates that are being built or checked, and so have no result yet. Threads may share it.
#pragma once

#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace hone::impl {

class InProgress {
 public:
  void set(std::span<const std::string> tags) {
    const std::lock_guard lock(mutex_);
    tags_.assign(tags.begin(), tags.end());
  }

  // Returns the tags, and leaves none.
  std::vector<std::string> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(tags_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> tags_;
};

}  // namespace hone::impl
