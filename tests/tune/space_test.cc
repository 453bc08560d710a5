#include "tune/search/space.h"

#include <gmock/gmock.h>

#include <map>
#include <numeric>
#include <set>

#include "support/expect.h"
#include "support/spaces.h"
#include "tune/search/random.h"

namespace hone::impl {
namespace {

using ::testing::UnorderedElementsAre;

std::set<Point> all_points(const Space& space) {
  std::set<Point> points;
  for (std::optional<Point> point = space.first(); point; point = space.after(*point))
    EXPECT_TRUE(points.insert(*point).second);
  return points;
}

TEST(Space, AdmitsExactlyWhatItsConditionsDo) {
  Random random(1);
  for (int round = 0; round < 30; ++round) {
    std::vector<Condition> conditions;
    for (size_t left = random.below(4); left > 0; --left) {
      const size_t a = random.below(5), b = random.below(5), modulus = 2 + random.below(3);
      conditions.push_back({"", {a, b}, [=](const Point& point) { return (point[a] + 2 * point[b]) % modulus != 1; }});
    }
    const Space space(counting_dimensions(5, 3), conditions);
    std::set<Point> expected;
    for (const Point& point : all_points(Space(counting_dimensions(5, 3), {}))) {
      const bool holds = std::ranges::all_of(conditions, [&](const Condition& each) { return each.holds(point); });
      EXPECT_EQ(space.admits(point), holds);
      if (holds) expected.insert(point);
    }
    EXPECT_EQ(all_points(space), expected);
    EXPECT_EQ(space.size().combinations, 243);
    EXPECT_EQ(space.size().admitted, expected.size());
    EXPECT_TRUE(expected.contains(space.sample(random)));
  }
}

TEST(Space, IndependentConditionsAreCountedExactlyHoweverLargeTheSpace) {
  const Space space(counting_dimensions(12, 10), staircase(2));
  EXPECT_EQ(space.size().combinations, 1e12);
  EXPECT_EQ(space.size().admitted, 19e10);
  EXPECT_TRUE(space.size().exact);
}

TEST(Space, AChainOfConditionsIsCountedExactlyAndSampledEvenly) {
  const Space space(counting_dimensions(20, 100), staircase(20));
  EXPECT_TRUE(space.size().exact);
  EXPECT_EQ(space.size().admitted, (100 - 19 / 2.0) * (1 << 19));  // Of 1e40.

  // Backtracking would draw the lone point with k0=1 half of the time.
  const Space lopsided(counting_dimensions(2, 4),
                       {{"", {0, 1}, [](const Point& p) { return p[0] * (p[1] + 1) <= 1; }}});
  Random random(1);
  std::map<Point, int> draws;
  for (int draw = 0; draw < 5000; ++draw) ++draws[lopsided.sample(random)];
  EXPECT_EQ(draws.size(), 5);
  for (const auto& [point, count] : draws) EXPECT_NEAR(count, 1000, 120);
}

// It ties all the dimensions, and leaves a diagram nothing to share.
Condition opaque(size_t dimensions, std::function<bool(const Point&)> holds) {
  Condition condition{"opaque", std::vector<size_t>(dimensions), std::move(holds)};
  std::iota(condition.uses.begin(), condition.uses.end(), 0);
  return condition;
}

TEST(Space, ALargeShareOfAVastSpaceIsSampledEvenly) {
  const Condition mostly_high{"", {0, 1}, [](const Point& point) { return point[0] > 0 || point[1] == 0; }};
  const Space space(counting_dimensions(8, 10), {mostly_high, opaque(8, [](const Point&) { return true; })});
  EXPECT_FALSE(space.size().exact);
  Random random(1);
  int low = 0;
  for (int draw = 0; draw < 9100; ++draw) low += space.sample(random)[0] == 0 ? 1 : 0;
  EXPECT_NEAR(low, 100, 40);
}

TEST(Space, ATinyShareOfAVastSpaceIsSampled) {
  std::vector<Condition> conditions = staircase(20);
  conditions.push_back(opaque(20, [](const Point&) { return true; }));
  const Space space(counting_dimensions(20, 100), conditions);
  const double admitted = (100 - 19 / 2.0) * (1 << 19);
  EXPECT_FALSE(space.size().exact);
  EXPECT_NEAR(space.size().admitted, admitted, 0.1 * admitted);
  Random random(1);
  std::set<Point> points;
  std::set<uint32_t> starts;
  for (int draw = 0; draw < 200; ++draw) {
    const Point point = space.sample(random);
    EXPECT_TRUE(space.admits(point));
    points.insert(point);
    starts.insert(point[0]);
  }
  EXPECT_GT(points.size(), 190);
  EXPECT_GT(starts.size(), 60);
  const std::vector<Point> neighbours = space.neighbours(*points.begin());
  EXPECT_GT(neighbours.size(), 20);
  for (const Point& point : neighbours) EXPECT_TRUE(space.admits(point));
  EXPECT_TRUE(space.admits(space.after(space.first()).value_or(Point())));
}

TEST(Space, AnEmptyOneNamesTheConditionThatEmptiedIt) {
  const std::vector<Condition> conditions{{"k0 > 1", {0}, [](const Point& point) { return point[0] > 1; }},
                                          {"k0 < k1 - 1", {0, 1}, [](const Point& p) { return p[0] + 1 < p[1]; }},
                                          {"k1 > 0", {1}, [](const Point& point) { return point[1] > 0; }}};
  EXPECT_THAT([&] { Space(counting_dimensions(30, 4), conditions); }, Fails(Status::invalid, "'k0 < k1 - 1'"));
  const Condition never{"1 > 2", {}, [](const Point&) { return false; }};
  EXPECT_THAT([&] { Space(counting_dimensions(1, 4), {never}); }, Fails(Status::invalid, "'1 > 2'"));
}

TEST(Space, RepeatsAndKnobsWithoutValuesAreRefused) {
  EXPECT_THAT([] { Space({{"a", {true}}, {"a", {false}}}, {}); }, Fails(Status::invalid, "named 'a'"));
  EXPECT_THAT([] { Space({{"a", {0.5, 0.5}}}, {}); }, Fails(Status::invalid, "0.5 twice"));
  EXPECT_THAT([] { Space(counting_dimensions(1, 0), {}); }, Fails(Status::invalid, "'k0' has no values"));
}

TEST(Space, ATagOutlivesChangesToTheLists) {
  const Value odd = std::string("a, b=%");
  const Space space({{"x", {2.0, 0.1}}, {"y", {odd, std::string()}}, {"z", {true}}}, {});
  EXPECT_EQ(space.tag({0, 0, 0}), "x=2.0,y=a%2C%20b%3D%25,z=1");
  for (const Point& point : all_points(space)) EXPECT_EQ(space.find(space.tag(point)), point);
  const Space changed({{"z", {false, true}}, {"y", {odd}}, {"x", {3.0, 2.0}}}, {});
  EXPECT_EQ(changed.find(space.tag({0, 0, 0})), (Point{1, 0, 1}));
  for (const char* tag : {"", "x=2.0", "x=0.1,y=,z=0", "x=2.0,x=2.0,z=1", "x=2.0,y=,z=1,w=1"})
    EXPECT_FALSE(space.find(tag)) << tag;
}

TEST(Space, EachNeighbourIsTheNearestPointWithItsValue) {
  const auto distance = [](const Point& a, const Point& b) {
    int sum = 0;
    for (size_t i = 0; i < a.size(); ++i) sum += a[i] == b[i] ? 0 : 100 + std::abs(int(a[i]) - int(b[i]));
    return sum;
  };
  const Space space(counting_dimensions(5, 5), staircase(5));
  const std::set<Point> points = all_points(space);
  for (const Point& centre : points) {
    const auto nearest = [&](const auto& among) {
      std::map<std::pair<size_t, uint32_t>, int> found;
      for (const Point& point : among) {
        for (size_t i = 0; i < point.size(); ++i) {
          if (point[i] == centre[i]) continue;
          int& least = found.try_emplace({i, point[i]}, INT32_MAX).first->second;
          least = std::min(least, distance(point, centre));
        }
      }
      return found;
    };
    const std::vector<Point> neighbours = space.neighbours(centre);
    EXPECT_EQ(nearest(neighbours), nearest(points));
    for (const Point& point : neighbours) EXPECT_TRUE(points.contains(point));
  }
}

TEST(Space, ANeighbourChangesAsLittleElseAsItMust) {
  const Space space =
      Space::of_points(counting_dimensions(3, 3), {{0, 0, 0}, {1, 0, 0}, {2, 1, 0}, {2, 1, 1}, {2, 1, 0}});
  EXPECT_EQ(space.size().admitted, 4);
  EXPECT_FALSE(space.admits({2, 0, 0}));
  EXPECT_THAT(space.neighbours({2, 1, 1}), UnorderedElementsAre(Point{2, 1, 0}, Point{1, 0, 0}, Point{0, 0, 0}));
  EXPECT_THAT(Space(counting_dimensions(2, 2), {}).neighbours({0, 0}), UnorderedElementsAre(Point{0, 1}, Point{1, 0}));
}

}  // namespace
}  // namespace hone::impl
