#include "base/cancellation.h"

#include <atomic>
#include <chrono>
#include <stdexcept>
#include <thread>

#include "backends/cpu/cpu_device.h"
#include "base/parallel.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/planted.h"

namespace hone::impl {
namespace {

// Left to themselves, these take a minute on two threads.
constexpr int64_t kSlowTasks = 12000;
void take_a_while() { std::this_thread::sleep_for(std::chrono::milliseconds(10)); }

TEST(Cancellation, ParallelLoopsLeaveOutTheirRemainingTasks) {
  const auto alone = cpu::make_device(every_machine(1).front());
  const std::thread::id caller = std::this_thread::get_id();
  const auto wanted = [&] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    return true;
  };
  for (const Device* device : {&host(), static_cast<const Device*>(alone.get()), static_cast<const Device*>(nullptr)}) {
    std::atomic<int64_t> done = 0;
    const auto task = [&](int64_t) { take_a_while(), ++done; };
    EXPECT_FALSE(Cancellation::run(wanted, [&] {
      device != nullptr ? device->host_parallel(kSlowTasks, task) : in_parallel(2, kSlowTasks, task);
      ADD_FAILURE() << "the loop returned as if it were complete";
    }));
    EXPECT_LT(done, kSlowTasks);
    EXPECT_EQ(Cancellation::current(), nullptr);
  }
}

TEST(Cancellation, PassesOnWhatTheWorkOrTheQuestionThrows) {
  EXPECT_THROW(Cancellation::run([] { return false; }, [] { throw std::range_error("work"); }), std::range_error);
  EXPECT_THROW(Cancellation::run([]() -> bool { throw std::length_error("question"); },
                                 [] { host().host_parallel(kSlowTasks, [](int64_t) { take_a_while(); }); }),
               std::length_error);
}

TEST(Cancellation, ABudgetOrAnInterruptEndsARunAndBlamesNoCandidate) {
  for (const bool by_budget : {false, true}) {
    std::atomic<int64_t> done = 0;
    bool slow = true;
    const Behaviour crawl = [&](const Kernel& real, const Launch& launch) {
      if (slow) host().host_parallel(kSlowTasks, [&](int64_t) { take_a_while(), ++done; });
      real.run(launch);
    };
    const auto context = planted_context({{"first", {2e-3}}, {"second", {1e-3}, crawl}});
    const auto tune = [&](const std::string& options, Hooks hooks) {
      return planner_for(context, "gemm m=8 n=8 k=8", options, std::move(hooks)).plan().measurement().tag;
    };
    EXPECT_EQ(by_budget ? tune("mode=tune budget=2", {}) : tune("mode=tune", {.interrupted = [&] { return done > 0; }}),
              "first");
    EXPECT_LT(done, kSlowTasks);
    EXPECT_EQ(tune("mode=frozen", {}), "first");
    slow = false;
    EXPECT_EQ(tune("mode=tune", {}), "second");
  }
}

}  // namespace
}  // namespace hone::impl
