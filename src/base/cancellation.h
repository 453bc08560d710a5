// Giving up long work part of the way through, so that a budget and Ctrl-C hold however large a problem is.
//
// The parallel loops leave out their remaining tasks once the work is cancelled, and then throw. Other long loops and
// waits call throw_if_cancelled().
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <thread>

namespace hone::impl {

class Cancelled : public std::exception {
 public:
  const char* what() const noexcept override { return "the work was cancelled"; }
};

class Cancellation {
 public:
  // Runs `work`, and returns false if it was cancelled, whatever it then threw or returned. `wanted` is called on this
  // thread alone, and not in the first half second, so short work is never disturbed or thrown away. If `wanted` is
  // empty, the work cannot be cancelled, even by an outer call.
  static bool run(const std::function<bool()>& wanted, const std::function<void()>& work);
  // That of the innermost run() on this thread, or null.
  static Cancellation* current() noexcept;

  // Any thread that does a part of the work may ask.
  bool requested() noexcept;
  // Throws Cancelled if requested() has ever been true.
  void pass_on() const;

 private:
  explicit Cancellation(const std::function<bool()>& wanted);

  const std::function<bool()>& wanted_;
  const std::thread::id owner_ = std::this_thread::get_id();
  double next_poll_;
  std::atomic<bool> requested_ = false;
  std::exception_ptr failure_;  // Of `wanted_`.
};

void throw_if_cancelled(Cancellation* cancellation = Cancellation::current());

}  // namespace hone::impl
