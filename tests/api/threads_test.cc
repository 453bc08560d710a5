#include <optional>
#include <thread>

#include "support/expect.h"
#include "support/product.h"

namespace hone {
namespace {

void on_threads(int count, const std::function<void(int)>& action) {
  std::vector<std::jthread> threads(count);
  for (int i = 0; i < count; ++i) threads[i] = std::jthread([&, i] { EXPECT_NO_THROW(action(i)); });
}

TEST(Threads, PlanTuneAndExecuteOnOneContext) {
  const TemporaryFolder folder;
  const Variable record("HONE_RECORD", folder / "misses.txt");
  const Context context("threads=3 sampling=once max_plans=2 db=" + folder / "plans.db");
  const Plan shared(context, square_product(96));
  on_threads(8, [&](int thread) {
    for (int round = 0; round < 3; ++round) {
      const int side = 16 + 20 * ((thread + round) % 4);
      plan_and_check_product(context, side, thread % 2 == 0 ? "mode=tune" : "");
      expect_right_product(context, shared, 96);
    }
  });
  for (const int side : {16, 36, 56, 76}) plan_and_check_product(context, side, "mode=frozen");
}

TEST(Threads, MakeAndDestroyContextsOnOneStore) {
  const TemporaryFolder folder;
  on_threads(6, [&](int thread) {
    plan_and_check_product(Context("threads=2 sampling=once max_plans=1 db=" + folder / "plans.db"), 8 + thread,
                           "mode=tune");
  });
  const Context later("threads=2 db=" + folder / "plans.db");
  for (int thread = 0; thread < 6; ++thread) plan_and_check_product(later, 8 + thread, "mode=frozen");
}

TEST(Threads, OnednnLeavesTheProgramsThreadKeysAlone) {
  const Context context("db=none threads=2");
  std::optional<Plan> plan;
  try {
    plan.emplace(context, square_product(128), "engines=onednn");
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  constexpr pthread_key_t kFirstKey = 0;  // GoogleTest has taken it.
  std::jthread([&] {
    expect_right_product(context, *plan, 128);
    const void* value = pthread_getspecific(kFirstKey);
    EXPECT_EQ(value, nullptr);
  });
}

}  // namespace
}  // namespace hone
