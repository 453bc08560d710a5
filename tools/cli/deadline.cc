#include "tools/cli/deadline.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <thread>

#include "tools/cli/commands.h"

namespace hone::impl::cli {

bool Deadline::passed() {
  // Seconds in which work that watches the same limits can end by itself, and put its results in order.
  constexpr double kGraceAfterInterrupt = 1, kGraceAfterBudget = 2.5;
  if (interrupted() && !since_interrupt_) since_interrupt_.emplace();
  return (since_interrupt_ && since_interrupt_->seconds() > kGraceAfterInterrupt) ||
         (budget_ > 0 && watch_.seconds() > budget_ + kGraceAfterBudget);
}

bool Deadline::run(std::function<void()> work) {
  constexpr std::chrono::milliseconds kPollInterval(20);
  std::packaged_task<void()> task(std::move(work));
  std::future<void> done = task.get_future();
  std::thread thread(std::move(task));
  while (done.wait_for(kPollInterval) != std::future_status::ready) {
    if (!passed()) continue;
    thread.detach();
    // Exit handlers would destroy what the thread still uses, or wait for it. A worker ends when its tuner does.
    on_exit(
        [](int status, void*) {
          std::fflush(nullptr);
          std::_Exit(status);
        },
        nullptr);
    missed_ = true;
    return false;
  }
  thread.join();
  done.get();
  return true;
}

}  // namespace hone::impl::cli
