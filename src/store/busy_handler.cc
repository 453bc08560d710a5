#include "store/busy_handler.h"

#include <sys/stat.h>

#include <algorithm>
#include <thread>

namespace hone::impl {

BusyHandler::Marks BusyHandler::marks() const {
  Marks all{};
  for (size_t i = 0; i < files_.size(); ++i) {
    struct stat status {};
    if (stat(files_[i].c_str(), &status) == 0)
      all[i] = {int64_t(status.st_ino), status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  }
  return all;
}

bool BusyHandler::wait(int failures) noexcept {
  const Marks now = marks();
  if (now == given_up_at_ || interrupted()) return false;
  if (failures == 0) waiting_ = {};
  if (failures == 0 || now != seen_) unchanged_ = {};
  seen_ = now;
  if (unchanged_.seconds() > limits_.unchanged || waiting_.seconds() > limits_.in_all) {
    given_up_at_ = now;
    return false;
  }
  std::this_thread::sleep_for(std::min(std::chrono::microseconds(100) * (failures + 1), kLongestSleep));
  return true;
}

void WriteThrottle::run(const std::function<void()>& transaction) {
  std::this_thread::sleep_until(next_start_);
  const auto start = std::chrono::steady_clock::now();
  transaction();
  const auto end = std::chrono::steady_clock::now();
  // Those who wait sleep longer the longer they have waited, so after a short transaction a short pause is enough.
  next_start_ = end + std::min<std::chrono::steady_clock::duration>(end - start, 2 * BusyHandler::kLongestSleep);
}

}  // namespace hone::impl
