// A parallel loop for coarse tasks, such as compiling.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>

namespace hone::impl {

// Keeps the first exception of tasks that run at once. The tasks that come after it are left out.
class FirstFailure {
 public:
  void run(const std::function<void(int64_t)>& task, int64_t index) noexcept;
  void pass_on() const;

 private:
  std::atomic_flag failed_;
  std::exception_ptr first_;
};

// Runs task(0) to task(count - 1) on up to this many threads, the caller's among them. The first exception is passed
// on.
void in_parallel(int threads, int64_t count, const std::function<void(int64_t)>& task);

}  // namespace hone::impl
