#include "tune/measure/rounds.h"

#include <gmock/gmock.h>

#include <stdexcept>

namespace hone::impl {
namespace {

using ::testing::ElementsAre;

std::vector<size_t> order_of_three_rounds(Rounds::Order order) {
  std::vector<size_t> timed;
  Rounds rounds(3, order);
  rounds.run_while([&](size_t i) { return double(timed.emplace_back(i)); }, [&] { return rounds.count() < 3; });
  return timed;
}

TEST(Rounds, EverySecondRoundRunsBackwardsUnlessTheOrderIsFixed) {
  EXPECT_THAT(order_of_three_rounds(Rounds::Order::alternating), ElementsAre(0, 1, 2, 2, 1, 0, 0, 1, 2));
  EXPECT_THAT(order_of_three_rounds(Rounds::Order::fixed), ElementsAre(0, 1, 2, 0, 1, 2, 0, 1, 2));
}

TEST(Rounds, ASteadyDriftFavoursNoCandidate) {
  double clock = 0;
  Rounds rounds(2);
  rounds.run_while([&](size_t) { return ++clock; }, [&] { return rounds.count() < 4; });
  EXPECT_THAT(rounds.samples_of(0), ElementsAre(1, 4, 5, 8));
  EXPECT_THAT(rounds.samples_of(1), ElementsAre(2, 3, 6, 7));
}

TEST(Rounds, OnlyCompleteRoundsHaveATotal) {
  const std::vector<std::vector<size_t>> schedule{{0, 1}, {1}, {0, 1}, {0, 1}, {}};
  Rounds rounds(2);
  const auto sample = [&](size_t i) {
    const bool fails = rounds.count() == 3 && i == 1;
    return fails ? std::nullopt : std::optional(double(10 * rounds.count() + i));
  };
  rounds.run(sample, [&] { return schedule.at(rounds.count()); });
  EXPECT_THAT(rounds.samples_of(0), ElementsAre(10, 30, 40));
  EXPECT_THAT(rounds.samples_of(1), ElementsAre(11, 21, 41));
  EXPECT_THAT(rounds.totals(), ElementsAre(21, 81));
}

TEST(Rounds, SamplesOutliveAnException) {
  int calls = 0;
  Rounds rounds(2);
  const auto sample = [&](size_t) { return ++calls < 4 ? double(calls) : throw std::runtime_error("cancelled"); };
  EXPECT_THROW(rounds.run_while(sample, [] { return true; }), std::runtime_error);
  EXPECT_THAT(rounds.samples_of(0), ElementsAre(1));
  EXPECT_THAT(rounds.samples_of(1), ElementsAre(2, 3));
}

TEST(Rounds, LimitsAskForTheFewestWhateverTheyTake) {
  constexpr RoundLimits kLimits{.fewest = 3, .most = 10, .seconds = 1};
  EXPECT_TRUE(kLimits.want_another(2, 100));
  EXPECT_FALSE(kLimits.want_another(3, 1));
  EXPECT_TRUE(kLimits.want_another(9, 0.9));
  EXPECT_FALSE(kLimits.want_another(10, 0));
}

}  // namespace
}  // namespace hone::impl
