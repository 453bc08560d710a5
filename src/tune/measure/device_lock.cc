#include "tune/measure/device_lock.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <thread>

#include "base/digest.h"
#include "base/log.h"
#include "base/stopwatch.h"

namespace hone::impl {
namespace {

constexpr double kLongestWait = 60;  // Seconds. A suspended tuner must not hold up the others for good.

// A runner may tune something itself, and must not wait for the lock that its own thread holds.
thread_local bool holds_device_lock = false;

int open_lock(std::string_view device, std::string_view role) {
  if (device.empty()) return -1;
  if (device.ends_with(":0")) device.remove_suffix(2);
  const char* visible = device.starts_with("cuda") ? std::getenv("CUDA_VISIBLE_DEVICES") : nullptr;
  const std::string key = digest_of(fmt::format("{} {}", device, visible != nullptr ? visible : ""));
  std::error_code none;
  const auto path = std::filesystem::temp_directory_path(none) / fmt::format("hone-{}.{}", key.substr(0, 12), role);
  if (none) return -1;
  // Another user's file in /tmp can be opened, but not with O_CREAT.
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, kReadable = 0444;
  const int created = open(path.c_str(), kFlags | O_CREAT | O_EXCL, kReadable);
  if (created < 0) return open(path.c_str(), kFlags);
  fchmod(created, kReadable);
  return created;
}

}  // namespace

DeviceLock::DeviceLock(std::string_view device)
    : gate_(open_lock(device, "gate")), device_(open_lock(device, "turn")) {}

DeviceLock::~DeviceLock() {
  for (const int file : {gate_, device_}) {
    if (file >= 0) close(file);
  }
}

void DeviceLock::exempt_this_thread() { holds_device_lock = true; }

DeviceLock::Guard DeviceLock::take(const std::function<bool()>& give_up) {
  const Stopwatch watch;
  const auto lock = [&](int file) {
    while (flock(file, LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK || !waits_ || give_up()) return false;
      waits_ = watch.seconds() < kLongestWait;
      if (!waits_) warn("another tuner has held the device for a minute, so this one no longer waits for its turn");
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return true;
  };
  if (holds_device_lock || !lock(gate_)) return nullptr;
  holds_device_lock = lock(device_);
  flock(gate_, LOCK_UN);
  return Guard(holds_device_lock ? this : nullptr);
}

void DeviceLock::Unlock::operator()(DeviceLock* lock) const {
  flock(lock->device_, LOCK_UN);
  holds_device_lock = false;
}

}  // namespace hone::impl
