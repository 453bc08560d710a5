#include "base/parallel.h"

#include <algorithm>
#include <system_error>
#include <thread>
#include <vector>

#include "base/affinity.h"
#include "base/cancellation.h"

namespace hone::impl {

void FirstFailure::run(const std::function<void(int64_t)>& task, int64_t index) noexcept {
  try {
    if (!failed_.test()) task(index);
  } catch (...) {
    if (!failed_.test_and_set()) first_ = std::current_exception();
  }
}

void FirstFailure::pass_on() const {
  if (first_) std::rethrow_exception(first_);
}

void in_parallel(int threads, int64_t count, const std::function<void(int64_t)>& task) {
  std::atomic<int64_t> next = 0;
  FirstFailure failure;
  const std::function<void(int64_t)> unless_cancelled = [&, cancellation = Cancellation::current()](int64_t index) {
    throw_if_cancelled(cancellation);
    task(index);
  };
  const auto work = [&] {
    for (int64_t index = next++; index < count; index = next++) failure.run(unless_cancelled, index);
  };
  std::vector<std::jthread> others;
  try {
    const Unpinned unpinned;
    while (std::ssize(others) + 1 < std::min<int64_t>(threads, count)) others.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): those that have started will do.
  }
  work();
  others.clear();
  failure.pass_on();
}

}  // namespace hone::impl
