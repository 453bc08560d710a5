// When a command stops waiting for work that it cannot stop, such as a user's compiler, kernel or conditions.
// Work that can be cancelled has a Budget (base/budget.h), which ends it before this deadline.
#pragma once

#include <functional>
#include <optional>

#include "base/stopwatch.h"

namespace hone::impl::cli {

// It passes shortly after an interrupt, or after the budget has ended. The budget counts from when it is made.
class Deadline {
 public:
  // 0: no limit.
  void set_budget(double seconds) { budget_ = seconds; }
  double seconds_spent() const { return watch_.seconds(); }

  // Runs `work` on a thread of its own, passes on what it throws, and returns true. If the deadline passes first, it
  // returns false and leaves the thread running until the process ends, so `work` must own all that it uses.
  bool run(std::function<void()> work);
  // Whether run() has returned false.
  bool missed() const { return missed_; }

 private:
  bool passed();

  const Stopwatch watch_{};
  std::optional<Stopwatch> since_interrupt_;
  double budget_ = 0;
  bool missed_ = false;
};

}  // namespace hone::impl::cli
