#include "base/budget.h"

#include <cmath>
#include <utility>

#include "base/cancellation.h"

namespace hone::impl {

Budget::Budget(std::optional<double> seconds, std::function<bool()> interrupted, std::optional<double> overtime)
    : end_(seconds.value_or(HUGE_VAL)),
      end_of_overtime_(end_ + overtime.value_or(overtime_for(end_))),
      interrupted_(std::move(interrupted)) {}

bool Budget::is_interrupted() const {
  was_interrupted_ = was_interrupted_ || (interrupted_ && interrupted_());
  return was_interrupted_;
}

std::string Budget::reason_to_stop(double next_step) const {
  if (is_interrupted()) return "interrupted";
  return seconds_spent() + next_step >= end_ ? "the budget was spent" : "";
}

bool Budget::must_abandon() const { return is_interrupted() || seconds_spent() >= end_of_overtime_; }

bool Budget::run(const std::function<void()>& step) const {
  return Cancellation::run([this] { return must_abandon(); }, step);
}

}  // namespace hone::impl
