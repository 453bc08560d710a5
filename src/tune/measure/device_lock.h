// Lets the tuners that share a device, in any process of this machine, time one after the other.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

namespace hone::impl {

class DeviceLock {
 public:
  struct Leave {
    void operator()(DeviceLock* lock) const;
  };
  using Guard = std::unique_ptr<DeviceLock, Leave>;

  // `device` is as the option of that name. With an empty one, or without lock files, nobody waits.
  explicit DeviceLock(std::string_view device);
  ~DeviceLock();
  DeviceLock(const DeviceLock&) = delete;
  DeviceLock& operator=(const DeviceLock&) = delete;

  // Waits for the others, unless `give_up` says so or one of them seems stuck: then the result is empty.
  Guard take(const std::function<bool()>& give_up);

  // For a thread whose work is already within another's turn.
  static void exempt_this_thread();

 private:
  // Whoever waits for the device holds the gate, so that the one who leaves cannot push in again.
  int gate_ = -1, device_ = -1;
  bool patient_ = true;
};

}  // namespace hone::impl
