// A lock that lets the tuners that share a device, in any process of this machine, time one after the other.
//
// The lock is two files in $TMPDIR, so it covers the threads and processes that share that folder. It is held for
// checking and timing, and by `hone bench` while it times its passes on a GPU. Tuners still build at the same time,
// which on the CPU adds to each other's noise. On an accelerator they also make their test data and references at the
// same time, which takes copies but no kernels.
//
// A tuner does not wait once its budget is spent. After waiting for a minute it warns, and goes on without the lock.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

namespace hone::impl {

class DeviceLock {
 public:
  struct Unlock {
    void operator()(DeviceLock* lock) const;
  };
  using Guard = std::unique_ptr<DeviceLock, Unlock>;

  // `device` is as the option of that name. With an empty one, or without lock files, nobody waits.
  explicit DeviceLock(std::string_view device);
  ~DeviceLock();
  DeviceLock(const DeviceLock&) = delete;
  DeviceLock& operator=(const DeviceLock&) = delete;

  // Waits for the others, unless `give_up` says so or one of them seems stuck: then the result is empty.
  Guard take(const std::function<bool()>& give_up);

  // For a thread that works on behalf of the lock's holder, as a worker's does.
  static void exempt_this_thread();

 private:
  // Two lock files. A tuner holds the gate while it waits for the device, so that the one which has just released the
  // device cannot take it again first.
  int gate_ = -1, device_ = -1;
  bool waits_ = true;  // False once another tuner has held the lock for too long.
};

}  // namespace hone::impl
