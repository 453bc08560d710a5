#include <gmock/gmock.h>

#include "hone/search.hpp"
#include "support/expect.h"

namespace hone {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

const std::vector<Knob> kKnobs{{"tile", {8, 16, 32}}, {"unroll", {false, true}}};

TEST(SearchApi, ProposesEachAdmittedChoiceOnce) {
  Search search({kKnobs, {{{"tile"}, [](const Configuration& c) { return c.integer("tile") != 16; }}}}, "seed=3");
  search.observe({0, 0}, -1.5);
  search.observe({0, 1}, std::nullopt);
  EXPECT_THAT(search.propose(5), UnorderedElementsAre(Search::Choice{2, 0}, Search::Choice{2, 1}));
  EXPECT_TRUE(search.propose(1).empty());
  EXPECT_THAT(Search(kKnobs, {{2, 0}, {1, 1}}, "strategy=exhaustive").propose(5),
              ElementsAre(Search::Choice{1, 1}, Search::Choice{2, 0}));
}

TEST(SearchApi, RefusesWhatIsNotInTheSpace) {
  EXPECT_THAT([] { Search(kKnobs, {{3, 0}}, ""); }, Fails(Status::invalid, "[3, 0] is no choice"));
  EXPECT_THAT([] { Search(Space{kKnobs}).observe({0}, 1); }, Fails(Status::invalid, "[0] is not in the space"));
  EXPECT_THAT([] { Search(Space{kKnobs}, "budget=1"); }, Fails(Status::invalid, "strategy and seed"));
}

TEST(SearchApi, AConstraintThatForeseesIsAskedLittle) {
  Space space;
  for (const char name : std::string("abcdefghijkl")) space.knobs.push_back({{name}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}});
  const auto is_small = [](const Configuration& c) {
    int64_t sum = 0;
    for (const auto& [knob, value] : c.values) sum += c.integer(knob);
    return sum <= 1;
  };
  space.constraints = {{.knobs = {}, .holds = is_small, .may_hold = is_small}};
  EXPECT_EQ(Search(space, "strategy=exhaustive").propose(100).size(), 13);
}

}  // namespace
}  // namespace hone
