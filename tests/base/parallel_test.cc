#include "base/parallel.h"

#include <thread>

#include "base/fail.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

TEST(InParallel, AFailureEndsTheLoop) {
  constexpr int kTasks = 10'000;
  std::atomic<int> started = 0;
  const auto task = [&](int64_t index) {
    ++started;
    if (index == 0) invalid("the first");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  EXPECT_THAT([&] { in_parallel(3, kTasks, task); }, Fails(Status::invalid, "the first"));
  EXPECT_LT(started, kTasks);
}

}  // namespace
}  // namespace hone::impl
