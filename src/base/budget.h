// When long work must stop: once its seconds are spent, or once the user has interrupted it.
//
// No new step begins after the budget has ended. A step that is under way by then may go on for some overtime, and is
// then cancelled (cancellation.h). An interrupt allows no overtime.
//
// A run that is not hone's own, on oneDNN, a user's engine or a GPU, cannot be cancelled. It is waited for, unless it
// is in a worker process.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>

#include "base/stopwatch.h"

namespace hone::impl {

// The usual overtime, in seconds.
inline double overtime_for(double budget) { return std::max(1.0, budget / 5); }

// It counts from when it is made, and is for one thread at a time.
class Budget {
 public:
  // Without `seconds` there is no limit. `interrupted` may be empty, and is not asked again once it has said yes.
  Budget(std::optional<double> seconds, std::function<bool()> interrupted, std::optional<double> overtime = {});

  double seconds_spent() const { return watch_.seconds(); }
  bool is_interrupted() const;
  // Why no step that takes this many seconds should begin, as users are told it. Empty if it may.
  std::string reason_to_stop(double next_step = 0) const;
  // Whether the step that is under way must be cancelled.
  bool must_abandon() const;
  // Runs a step, and returns false if it was cancelled.
  bool run(const std::function<void()>& step) const;

 private:
  Stopwatch watch_;
  double end_, end_of_overtime_;
  std::function<bool()> interrupted_;
  mutable bool was_interrupted_ = false;
};

}  // namespace hone::impl
