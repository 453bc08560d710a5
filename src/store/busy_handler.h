// SQLite's busy handler, which decides how long to wait for a lock, and a throttle that lets other writers in.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/stopwatch.h"

namespace hone::impl {

// A long queue of writers is waited for, and a lock that will never clear is not. They differ in whether the file or
// its journal changes meanwhile. Once it has given up, it waits no more until one of them does change.
class BusyHandler {
 public:
  // In seconds. A commit takes milliseconds, but on a busy network file system it can take some seconds.
  struct Limits {
    double unchanged = 5, in_all = 60;
    bool (*interrupted)() = nullptr;  // Once it returns true, waits and long statements fail.

    bool are_interrupted() const { return interrupted != nullptr && interrupted(); }
  };
  // It is short, as otherwise a process that has only begun to wait would always get the lock first.
  static constexpr std::chrono::microseconds kLongestSleep{5000};

  BusyHandler(const std::string& path, Limits limits)
      : files_{path, path + "-journal", path + "-wal"}, limits_(limits) {}

  // After `failures` earlier tries for one lock. Sleeps a little and returns true, or gives up.
  bool wait(int failures) noexcept;
  bool interrupted() const noexcept { return limits_.are_interrupted(); }

  // The inode, size and time of the file and of each kind of journal. They change with every write.
  using Marks = std::array<std::array<int64_t, 4>, 3>;
  Marks marks() const;

 private:
  std::array<std::string, 3> files_;
  Limits limits_;
  Marks seen_{};
  std::optional<Marks> given_up_at_;
  Stopwatch waiting_, unchanged_;
};

// SQLite's locks have no queue, so one transaction straight after another would keep everybody else out.
class WriteThrottle {
 public:
  // Runs it once those who waited for the last one have had time to take the lock.
  void run(const std::function<void()>& transaction);

 private:
  std::chrono::steady_clock::time_point next_start_;
};

}  // namespace hone::impl
