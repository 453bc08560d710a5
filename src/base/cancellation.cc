#include "base/cancellation.h"

#include <ctime>
#include <utility>

namespace hone::impl {
namespace {

constexpr double kBeforeFirstPoll = 0.5, kBetweenPolls = 0.05;  // In seconds.

thread_local Cancellation* innermost = nullptr;

// It is read before every task of a kernel that is being timed, and this clock costs only a few nanoseconds.
double coarse_seconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return double(now.tv_sec) + 1e-9 * double(now.tv_nsec);
}

}  // namespace

Cancellation::Cancellation(const std::function<bool()>& wanted)
    : wanted_(wanted), next_poll_(coarse_seconds() + kBeforeFirstPoll) {}

bool Cancellation::run(const std::function<bool()>& wanted, const std::function<void()>& work) {
  Cancellation own(wanted);
  Cancellation* const outer = std::exchange(innermost, wanted ? &own : nullptr);
  try {
    work();
  } catch (...) {
    innermost = outer;
    if (!own.requested_) throw;
  }
  innermost = outer;
  if (own.failure_) std::rethrow_exception(own.failure_);
  return !own.requested_;
}

Cancellation* Cancellation::current() noexcept { return innermost; }

bool Cancellation::requested() noexcept {
  if (requested_) return true;
  if (std::this_thread::get_id() != owner_ || coarse_seconds() < next_poll_) return false;
  Cancellation* const active = std::exchange(innermost, nullptr);  // The caller's function may use hone itself.
  try {
    requested_ = wanted_();
  } catch (...) {
    failure_ = std::current_exception();
    requested_ = true;
  }
  innermost = active;
  next_poll_ = coarse_seconds() + kBetweenPolls;
  return requested_;
}

void Cancellation::pass_on() const {
  if (requested_) throw Cancelled();
}

void throw_if_cancelled(Cancellation* cancellation) {
  if (cancellation != nullptr && cancellation->requested()) throw Cancelled();
}

}  // namespace hone::impl
