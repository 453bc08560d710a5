#include "base/budget.h"

#include <gtest/gtest.h>

namespace hone::impl {
namespace {

TEST(Budget, WithoutSecondsItNeverEnds) {
  const Budget budget(std::nullopt, {}, 0.0);
  EXPECT_EQ(budget.reason_to_stop(1e30), "");
  EXPECT_FALSE(budget.must_abandon());
}

TEST(Budget, NoStepBeginsThatWouldOverrunIt) {
  const Budget budget(1e6, {});
  EXPECT_EQ(budget.reason_to_stop(1), "");
  EXPECT_EQ(budget.reason_to_stop(1e6), "the budget was spent");
}

TEST(Budget, AStepIsAbandonedOnlyAfterTheOvertime) {
  const Budget in_overtime(0.0, {}, 1e6), over(0.0, {}, 0.0);
  EXPECT_EQ(in_overtime.reason_to_stop(), "the budget was spent");
  EXPECT_FALSE(in_overtime.must_abandon());
  EXPECT_TRUE(over.must_abandon());
}

TEST(Budget, AnInterruptIsRememberedAndAllowsNoOvertime) {
  int asked = 0;
  const Budget budget(1e6, [&] { return ++asked == 2; });
  EXPECT_FALSE(budget.must_abandon());
  EXPECT_TRUE(budget.must_abandon());
  EXPECT_EQ(budget.reason_to_stop(), "interrupted");
  EXPECT_EQ(asked, 2);
}

}  // namespace
}  // namespace hone::impl
