#include <algorithm>

#include "base/words.h"
#include "ops/text.h"
#include "support/captured_log.h"
#include "support/planted.h"
#include "verify/verifier.h"

namespace hone::impl {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

const char* const kProblem = "gemm m=8 n=8 k=8";

class Planning : public ::testing::Test {
 protected:
  // Each call has a context of its own, as another process would.
  std::string plan(const std::string& options, const std::string& problem = kProblem, Hooks hooks = {}) const {
    const auto context = planted_context(plants, "db=" + folder / "plans.db");
    const Plan made = planner_for(context, problem, options, std::move(hooks)).plan();
    return made.measurement().tag + ' ' + std::string(name(made.source()));
  }

  std::vector<std::string> found(const std::string& options, Hooks hooks = {}) const {
    std::vector<std::string> lines;
    for (const Measurement& m : planner_for(planted_context(plants), kProblem, options, std::move(hooks)).find()) {
      lines.push_back(m.tag + ' ' + std::string(name(m.outcome)));
    }
    return lines;
  }

  TemporaryFolder folder;
  std::vector<Plant> plants{{"plain", {5e-3, 3e-3, 4e-3}},
                            {.name = "clever", .seconds = {2e-3}, .notes = kWinograd, .workspace = 1 << 20}};
};

TEST_F(Planning, TimesNothingUnlessAsked) {
  const int64_t runs = planted_runs;
  EXPECT_EQ(plan(""), "plain:v=0 heuristic");
  EXPECT_EQ(planted_runs, runs);
  EXPECT_FALSE(std::filesystem::exists(folder / "plans.db"));
}

TEST_F(Planning, RemembersWhatItTuned) {
  EXPECT_EQ(plan("mode=tune"), "clever tuned");
  const int64_t runs = planted_runs;
  for (const char* mode : {"mode=cached", "mode=tune", "mode=frozen"}) EXPECT_EQ(plan(mode), "clever stored");
  EXPECT_EQ(plan("mode=heuristic"), "plain:v=0 heuristic");
  EXPECT_EQ(planted_runs, runs);
}

TEST_F(Planning, APassingLackOfMemoryIsNotRemembered) {
  bool lacking = true;
  for (Plant& plant : plants)
    plant.behaviour = [&](const Kernel& real, const Launch& launch) {
      lacking ? throw std::bad_alloc() : real.run(launch);
    };
  EXPECT_EQ(plan("mode=tune"), "plain:v=0 heuristic");
  lacking = false;
  EXPECT_EQ(plan("mode=tune"), "clever tuned");
  lacking = true;
  plan("mode=retune");
  EXPECT_EQ(plan("mode=frozen"), "clever stored");
}

TEST_F(Planning, WhatTimedOutIsTriedAgainUnderALongerLimit) {
  const auto context = planted_context(plants);
  const Problem problem = parse_problem(kProblem);
  const Catalogue catalogue(context->device->engines(false).engines, problem, false);
  const Filter filter(context->options, {});
  const StoreKey key = store_key(problem, *context->device, context->options);
  const auto under = [&](double limit) { return TuningRecord(context->store, key, catalogue, filter, limit); };
  under(2).save({under(2).with_versions({{"clever", Outcome::timeout}}), true}, false);
  for (const double limit : {0, 1, 2, 3}) {
    const Record record = under(limit).load();
    EXPECT_EQ(record.ranking.empty(), limit > 2);
    EXPECT_EQ(under(limit).search_finished(record), limit <= 2);
  }
  under(3).save({{}, true}, false);  // A search that passed it over.
  EXPECT_TRUE(under(3).search_finished(under(3).load()));
}

TEST_F(Planning, FrozenRefusesAMiss) {
  EXPECT_THAT([&] { plan("mode=frozen"); }, Fails(Status::no_plan, kProblem));
}

TEST_F(Planning, TheKeyClassesScalarsAndLeavesLabelsOut) {
  plan("mode=tune", "gemm m=8 n=8 k=8 alpha=2 name=first");
  EXPECT_EQ(plan("", "gemm k=8 m=8 n=8 alpha=0.5 a=row count=3"), "clever stored");
  EXPECT_EQ(plan("", "gemm m=8 n=8 k=8"), "plain:v=0 heuristic");
  EXPECT_EQ(plan("cache=cold", "gemm m=8 n=8 k=8 alpha=2"), "plain:v=0 heuristic");
}

TEST_F(Planning, OneTuningServesEveryFilter) {
  plan("mode=tune");
  const int64_t runs = planted_runs;
  for (const char* filter : {"deny=winograd", "max_workspace=100000", "engines=plain", "exclude=cl*"}) {
    EXPECT_EQ(plan(std::string("mode=tune ") + filter), "plain:v=1 stored") << filter;
  }
  EXPECT_EQ(plan("exclude=clever,*v=1"), "plain:v=2 stored");
  EXPECT_EQ(planted_runs, runs);
}

TEST_F(Planning, AFilteredTuningDoesNotStandForAFullOne) {
  EXPECT_EQ(plan("mode=tune max_workspace=100000"), "plain:v=1 tuned");
  EXPECT_EQ(plan("mode=tune"), "clever tuned");
}

TEST_F(Planning, ATagOverridesTheFilters) { EXPECT_EQ(plan("tag=clever deny=winograd"), "clever tag"); }

TEST_F(Planning, AnUnknownTagIsRefused) {
  EXPECT_THAT([&] { plan("tag=plain:v=9"); }, Fails(Status::invalid, "the nearest is plain:v=2"));
  EXPECT_THAT([&] { plan("tag=nonesuch mode=tune"); }, Fails(Status::invalid, "tag=nonesuch names no candidate"));
  EXPECT_THAT([&] { found("tag=nonesuch"); }, Fails(Status::invalid, "tag=nonesuch names no candidate"));
}

TEST_F(Planning, AnEntryOfAnotherVersionIsAMiss) {
  plan("mode=tune");
  plants[1].version = "2";
  plants[1].seconds = {9e-3};
  EXPECT_EQ(plan(""), "plain:v=0 heuristic");
  EXPECT_THAT(plan("mode=tune"), StartsWith("plain:v=1"));
}

TEST_F(Planning, AStoredTagThatNamesNoCandidateMapsToTheNearestUntilItIsTunedAgain) {
  plan("mode=tune");
  Database(folder / "plans.db").run("UPDATE results SET tag = 'clever:v=77' WHERE chosen");
  const CapturedLog log;
  const int64_t runs = planted_runs;
  EXPECT_EQ(plan("mode=frozen"), "clever nearest");
  EXPECT_EQ(planted_runs, runs);
  EXPECT_THAT(log.lines, ElementsAre(HasSubstr("clever:v=77")));
  EXPECT_EQ(plan("mode=tune"), "clever tuned");
  EXPECT_EQ(plan("mode=frozen"), "clever stored");
}

TEST_F(Planning, ATuningThatReplacesARetiredTagGoesOnIfItIsCutShort) {
  plants = {{"plain", {5e-3, 4e-3, 3e-3}}};
  plan("mode=tune");
  Database(folder / "plans.db").run("UPDATE results SET tag = tag || ',gone=1'");
  EXPECT_EQ(plan("mode=tune max_plans=1"), "plain:v=0 tuned");
  EXPECT_EQ(plan("mode=tune"), "plain:v=2 tuned");
}

TEST_F(Planning, ARetiredLoserDoesNotHideTheRestOfABaseStore) {
  plan("mode=tune");
  Database(folder / "plans.db").run("UPDATE results SET tag = 'plain:v=77' WHERE tag = 'plain:v=0'");
  const auto over_base = [&](const std::string& options) {
    const auto context = planted_context(plants, "db=" + folder / "own.db" + options);
    return planner_for(context, kProblem).plan().measurement().tag;
  };
  EXPECT_EQ(over_base(" mode=tune max_plans=1"), "plain:v=0");
  EXPECT_EQ(over_base(" mode=frozen base_db=" + folder / "plans.db"), "clever");
}

TEST_F(Planning, AFrozenDeploymentOutlivesTheEngineThatItWasTunedWith) {
  plan("mode=tune engines=clever");
  plants.pop_back();
  const CapturedLog log;
  EXPECT_EQ(plan("mode=frozen"), "plain:v=0 nearest");
  EXPECT_EQ(plan("mode=tune"), "plain:v=1 tuned");
}

TEST_F(Planning, ATuningOfOtherEnginesMustBeatTheEstimateOfTheHeuristicChoice) {
  plan("mode=tune engines=clever");
  EXPECT_EQ(plan(""), "plain:v=0 heuristic");
  EXPECT_EQ(plan("engines=clever"), "clever stored");
  EXPECT_EQ(plan("mode=frozen"), "clever stored");
  plants.back().seconds = {0.5e-3};
  plan("mode=retune engines=clever");
  EXPECT_EQ(plan(""), "clever stored");
}

// With the real engines, whose kernels would act on whatever a tag's numbers said.
TEST(EditedStore, AnyTagOrNumberGivesARightPlan) {
  const TemporaryFolder folder;
  const CapturedLog log;
  const char* problem = "conv c=8 k=8 in=6x6 filter=3 pad=1";
  const auto plan = [&](const std::string& file, const std::string& options) {
    const auto context = std::make_shared<Context>("threads=1 sampling=once max_plans=2 db=" + folder / file);
    const Plan made = planner_for(context, problem, options).plan();
    EXPECT_EQ(Verifier(*context->device, made.problem(), nullptr).check_fully(made.kernel(), false).fault, "");
    return made.measurement().tag;
  };
  const std::string tuned = plan("sound.db", "mode=tune");
  const auto with_edit = [&](const std::string& column, const std::string& value) {
    SCOPED_TRACE(column + " = " + printable(value));
    std::filesystem::copy(folder / "sound.db", folder / "edited.db", std::filesystem::copy_options::overwrite_existing);
    Database(folder / "edited.db").run("UPDATE results SET " + column + " = ? WHERE chosen", {value});
    for (const char* mode : {"mode=cached", "mode=tune", "mode=retune"}) EXPECT_NE(plan("edited.db", mode), value);
  };
  const std::string stem = tuned.substr(0, tuned.rfind('=') + 1);
  for (const std::string& tag :
       {std::string(), std::string(":"), std::string("implicit:,,="), std::string("nonesuch:a=1"), std::string("{}%n"),
        std::string("\0\xFF", 2), stem, stem + "-1", stem + "99999999999999999999", tuned + ",x=1",
        tuned + std::string(1 << 16, ',')})
    with_edit("tag", tag);
  for (const char* column : {"version", "status", "seconds", "error", "notes", "workspace", "chosen"}) {
    for (const char* value : {"-1", "1e999", "text"}) with_edit(column, value);
  }
}

TEST_F(Planning, RetuningKeepsTheIncumbentOnlyOnATie) {
  plan("mode=tune");
  plants[0].seconds[2] = 1.999e-3;
  EXPECT_EQ(plan("mode=retune"), "clever tuned");
  plants[0].seconds[2] = 1.5e-3;
  EXPECT_EQ(plan("mode=retune"), "plain:v=2 tuned");
  EXPECT_EQ(plan(""), "plain:v=2 stored");
}

TEST_F(Planning, ASearchThatWasCutShortGoesOn) {
  EXPECT_EQ(plan("mode=tune budget=0"), "plain:v=0 heuristic");
  EXPECT_EQ(plan("mode=tune max_plans=1"), "plain:v=0 tuned");
  EXPECT_EQ(plan(""), "plain:v=0 stored");
  EXPECT_EQ(plan("mode=tune max_plans=1"), "plain:v=1 tuned");
  EXPECT_EQ(plan("mode=tune"), "clever tuned");
}

TEST_F(Planning, AnInterruptKeepsWhatWasFound) {
  const int64_t runs = planted_runs;
  EXPECT_EQ(plan("mode=tune", kProblem, {.interrupted = [&] { return planted_runs > runs; }}), "plain:v=0 tuned");
  EXPECT_EQ(plan(""), "plain:v=0 stored");
}

TEST_F(Planning, StableWinsDelaysStoring) {
  EXPECT_EQ(plan("mode=tune stable_wins=2"), "clever tuned");
  EXPECT_EQ(plan(""), "plain:v=0 heuristic");
  plan("mode=tune stable_wins=2");
  EXPECT_EQ(plan(""), "clever stored");
}

TEST_F(Planning, TheEnvironmentHasTheLastWordAndCanAskWhy) {
  const Variable options("HONE_OPTIONS", "mode=tune deny=winograd"), logging("HONE_LOG", "1");
  const CapturedLog log;
  EXPECT_EQ(plan("mode=heuristic"), "plain:v=1 tuned");
  EXPECT_THAT(log.lines, Contains(::testing::AllOf(HasSubstr("plain:v=1"), HasSubstr("3 candidates timed"))));
}

TEST_F(Planning, FindRanksAllWithTiesKeptAndFailuresLast) {
  plants[0].seconds[2] = 3e-3;
  plants.insert(plants.begin(), {.name = "broken", .builds = false});
  for (const char* rule : {"sampling=race", "sampling=once", "sampling=median3", "sampling=stable"}) {
    EXPECT_THAT(found(rule),
                ElementsAre("clever ok", "plain:v=1 ok", "plain:v=2 ok", "plain:v=0 ok", "broken build_failed"));
  }
}

TEST_F(Planning, FindAsksTheCallersPredicate) {
  const auto predicate = [](const std::string& tag, Notes notes, size_t workspace) {
    return tag == "plain:v=2" || (notes == kWinograd && workspace == 1 << 20);
  };
  EXPECT_THAT(found("", {.predicate = predicate}), ElementsAre("clever ok", "plain:v=2 ok"));
}

TEST_F(Planning, IfNothingWorksTheErrorSaysWhatWasTried) {
  plants = {{.name = "broken", .builds = false}, {"idle", {1e-3}, [](const Kernel&, const Launch&) {}}};
  EXPECT_THAT([&] { plan("mode=tune"); }, Fails(Status::no_plan, "broken: build_failed: it does not compile"));
  EXPECT_THAT([&] { plan(""); }, Fails(Status::no_plan, "idle: wrong"));
}

TEST_F(Planning, RefusesBadOptionsByName) {
  EXPECT_THAT([&] { plan("budgte=1"); }, Fails(Status::invalid, "did you mean 'budget'?"));
  EXPECT_THAT([&] { plan("mode=fast"); }, Fails(Status::invalid, "mode=fast: expected one of cached"));
  EXPECT_THAT([&] { plan("engines=plian"); }, Fails(Status::invalid, "did you mean 'plain'?"));
  EXPECT_THAT([&] { plan("threads=2"); }, Fails(Status::invalid, "option of the context"));
  EXPECT_THAT([&] { plan("exclude=*"); }, Fails(Status::no_plan, "the options permit no candidate"));
}

TEST(HugeStride, IsRefusedBeforeItsPhasesArePlanned) {
  const auto context = std::make_shared<Context>("db=none");
  EXPECT_THAT([&] { planner_for(context, "conv dir=dgrad c=1 k=1 in=4000x4000 stride=1000 filter=1000").plan(); },
              Fails(Status::unsupported, "multiply to 1000000"));
}

TEST_F(Planning, RefusesWhatMemoryCannotHold) {
  EXPECT_THAT([&] { plan("", "gemm m=9000000 n=9000000 k=1"); }, Fails(Status::out_of_memory, "holding its tensors"));
}

}  // namespace
}  // namespace hone::impl
