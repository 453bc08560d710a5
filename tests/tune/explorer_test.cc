#include "tune/search/explorer.h"

#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "support/spaces.h"

namespace hone::impl {
namespace {

using Cost = std::function<std::optional<double>(const Point&)>;

std::vector<Point> explore(Explorer& explorer, const Cost& cost, size_t evaluations, size_t batch) {
  std::vector<Point> all;
  while (all.size() < evaluations) {
    const std::vector<Point> points = explorer.propose(batch);
    if (points.empty()) break;
    for (const Point& point : points) explorer.observe(point, cost(point));
    all.insert(all.end(), points.begin(), points.end());
  }
  return all;
}

// It is 1 where every knob is 3.
std::optional<double> bowl(const Point& point) {
  double seconds = 1;
  for (const uint32_t place : point) seconds *= 1 + 0.1 * std::abs(place - 3.0);
  return seconds;
}

class EveryExplorer : public ::testing::TestWithParam<Exploration> {};

TEST_P(EveryExplorer, ProposesEachAdmittedPointOnce) {
  const Space space(counting_dimensions(4, 5), staircase(3));
  const Cost patchy = [](const Point& point) { return point[3] == 1 ? std::nullopt : bowl(point); };
  const Cost failing = [](const Point&) { return std::nullopt; };
  const Cost flat = [](const Point&) { return 0.0; };
  for (const Cost& cost : {patchy, failing, flat}) {
    const auto explorer = make_explorer(space, GetParam(), 1);
    explorer->observe({1, 1, 1, 1}, cost({1, 1, 1, 1}));
    std::set<Point> seen{{1, 1, 1, 1}};
    for (const Point& point : explore(*explorer, cost, 1000, 3)) {
      EXPECT_TRUE(space.admits(point));
      EXPECT_TRUE(seen.insert(point).second);
    }
    EXPECT_EQ(seen.size(), space.size().admitted);
  }
}

TEST_P(EveryExplorer, TakesASpaceWithoutKnobs) {
  const Space space({}, {});
  EXPECT_EQ(explore(*make_explorer(space, GetParam(), 1), bowl, 10, 2).size(), 1);
}

TEST_P(EveryExplorer, FillsBatchesInAVastSpaceAndRepeatsItself) {
  const Space space(counting_dimensions(20, 30), staircase(20));
  const auto run = [&](uint64_t seed) { return explore(*make_explorer(space, GetParam(), seed), bowl, 32, 8); };
  const std::vector<Point> points = run(1);
  EXPECT_EQ(std::set(points.begin(), points.end()).size(), 32);
  for (const Point& point : points) EXPECT_TRUE(space.admits(point));
  EXPECT_EQ(run(1), points);
  EXPECT_EQ(run(2) == points, GetParam() == Exploration::exhaustive);
}

INSTANTIATE_TEST_SUITE_P(Explorer, EveryExplorer,
                         ::testing::Values(Exploration::exhaustive, Exploration::random, Exploration::local,
                                           Exploration::model),
                         [](const auto& test) { return std::string(kExplorationNames[static_cast<int>(test.param)]); });

TEST(Explorer, LocalSearchDescendsABowlOfAMillionPoints) {
  const Space space(counting_dimensions(6, 10), {});
  EXPECT_THAT(explore(*make_explorer(space, Exploration::local, 1), bowl, 400, 4), ::testing::Contains(Point(6, 3)));
}

TEST(Explorer, TheModelDescendsItInAQuarterOfTheEvaluations) {
  const Space space(counting_dimensions(6, 10), {});
  for (const size_t batch : {1, 4}) {
    EXPECT_THAT(explore(*make_explorer(space, Exploration::model, 1), bowl, 100, batch),
                ::testing::Contains(Point(6, 3)));
  }
}

TEST(Explorer, TheModelLearnsWhatFails) {
  const Space space(counting_dimensions(6, 10), {});
  const Cost cost = [](const Point& point) { return point[0] + point[1] > 7 ? std::nullopt : bowl(point); };  // 64%.
  const std::vector<Point> points = explore(*make_explorer(space, Exploration::model, 1), cost, 100, 4);
  EXPECT_LT(std::count_if(points.begin() + 20, points.end(), [&](const Point& point) { return !cost(point); }), 16);
}

TEST(Explorer, ARelativeShortensTheSearchAndAMisleadingOneDoesNotSpoilIt) {
  const Space space(counting_dimensions(6, 10), {});
  const auto started_from = [&](const Cost& elsewhere) {
    Relative relative;
    for (const Point& point : make_explorer(space, Exploration::random, 2)->propose(150))
      relative.push_back({point, elsewhere(point).value_or(HUGE_VAL)});
    std::ranges::sort(relative, {}, &Observation::cost);
    const std::vector<Point> points = explore(*make_explorer(space, Exploration::model, 1, {relative}), bowl, 150, 1);
    EXPECT_EQ(points.front(), relative.front().point);
    return std::ranges::find(points, Point(6, 3)) - points.begin();
  };
  const std::vector<Point> alone = explore(*make_explorer(space, Exploration::model, 1), bowl, 150, 1);
  EXPECT_LT(started_from(bowl), (std::ranges::find(alone, Point(6, 3)) - alone.begin()) * 2 / 3);
  EXPECT_LT(started_from([](const Point& point) { return -bowl(point).value_or(0); }), 150);
}

TEST(Explorer, TheModelGoesOnFromThousandsOfResults) {
  const Space space(counting_dimensions(6, 10), {});
  const auto explorer = make_explorer(space, Exploration::model, 1);
  for (const Point& point : make_explorer(space, Exploration::random, 1)->propose(3000)) {
    ASSERT_NE(point, Point(6, 3));
    explorer->observe(point, bowl(point));
  }
  EXPECT_THAT(explore(*explorer, bowl, 20, 1), ::testing::Contains(Point(6, 3)));
}

}  // namespace
}  // namespace hone::impl
