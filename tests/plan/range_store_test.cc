// What the store keeps of a range, and which other problems that serves.
#include "base/fail.h"
#include "ops/ranges.h"
#include "ops/text.h"
#include "plan/range_sizes.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/planted.h"
#include "support/reshaping.h"

namespace hone::impl {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class RangeStore : public ::testing::Test {
 protected:
  static std::string product(const std::string& m) { return "gemm m=" + m + " n=48 k=40 const=b"; }

  // In a new context, so that only the file carries anything over.
  Plan plan(const std::string& problem, const std::string& options = "", const Plan* like = nullptr) const {
    return plan_for(context(), problem, options, like);
  }
  std::shared_ptr<Context> context() const {
    return std::make_shared<Context>("threads=2 sampling=once db=" + folder_ / "plans.db");
  }
  // The cost model prefers v=0, by a little, and the clock v=2.
  std::shared_ptr<Context> planted() const {
    return planted_context({{"e", {3e-3, 2e-3, 1e-3}}}, "db=" + folder_ / "plans.db");
  }

  const TemporaryFolder folder_;
};

TEST_F(RangeStore, ATunedRangeServesAllItsSizesFrozen) {
  EXPECT_THAT([&] { plan(product("1..200"), "mode=frozen"); }, Fails(Status::no_plan, "m=1..200"));
  const Plan tuned = plan(product("1..200"), "mode=tune");
  EXPECT_EQ(tuned.source(), Source::tuned);
  EXPECT_TRUE(is_tuned(context(), tuned.problem(), context()->options));
  EXPECT_EQ(plan(product("1..200"), "mode=tune").source(), Source::stored);

  const Plan frozen = plan(product("1..200"), "mode=frozen");
  EXPECT_EQ(frozen.format().name, tuned.format().name);
  for (const RuntimeSizes& sizes : frozen.sample_sizes()) {
    EXPECT_EQ(frozen.reshape(sizes).source(), Source::stored);
    EXPECT_EQ(frozen.reshape(sizes).measurement().tag, tuned.reshape(sizes).measurement().tag);
  }
  EXPECT_EQ(frozen.reshape("m=37").source(), Source::neighbour);
  expect_right_at(host(), frozen, {1, 1, 1, 37});

  EXPECT_EQ(plan(product("20..100"), "mode=frozen").reshape("m=37").source(), Source::neighbour);
  EXPECT_EQ(plan(product("37"), "mode=frozen").source(), Source::neighbour);
  EXPECT_THAT([&] { plan(product("201"), "mode=frozen"); }, Fails(Status::no_plan, "m=201"));
  EXPECT_THAT([&] { plan(product("1..201"), "mode=frozen"); }, Fails(Status::no_plan, "m=1..201"));
}

TEST_F(RangeStore, ASampleKeepsItsWinnerThoughALeanerCandidateTiesWithIt) {
  const auto context = planted_context({{.name = "e", .seconds = {1.04e-3, 1e-3}, .workspace_per_v = 1 << 20}});
  const Plan tuned = plan_for(context, "gemm m=1..200 n=48 k=40", "mode=tune");
  for (const RuntimeSizes& sizes : tuned.sample_sizes()) {
    const Plan sized = tuned.reshape(sizes);
    EXPECT_EQ(sized.measurement().tag, "e:v=1");
    EXPECT_EQ(sized.source(), Source::tuned);
    EXPECT_LE(sized.workspace_size(), tuned.workspace_size());
  }
}

TEST_F(RangeStore, ATuningThatIsCutShortServesTheRangeAndIsResumed) {
  const Problem problem = parse_problem(product("1..200"));
  const auto state = context();
  const PlanResult glanced = make_plan(state, problem, plan_options(state->options, "mode=tune"), {.glance = true});
  EXPECT_TRUE(glanced.cut_short);
  EXPECT_FALSE(is_tuned(state, problem, state->options));
  expect_right_at(host(), plan(product("1..200"), "mode=frozen"), {1, 1, 1, 2});
  EXPECT_FALSE(make_plan(state, problem, plan_options(state->options, "mode=tune budget=1000")).cut_short);
  EXPECT_TRUE(is_tuned(state, problem, state->options));
}

TEST_F(RangeStore, WithoutBudgetNothingIsTunedAndFrozenStillRefuses) {
  EXPECT_EQ(plan(product("1..200"), "mode=tune budget=0").source(), Source::heuristic);
  EXPECT_THAT([&] { plan(product("1..200"), "mode=frozen"); }, Fails(Status::no_plan, "frozen"));
}

TEST_F(RangeStore, ARangeIsNotTakenForTunedBecauseItsPivotWas) {
  plan(product("16"), "mode=tune");
  plan(product("1..64"), "mode=tune budget=0");
  EXPECT_THAT([&] { plan(product("1..64"), "mode=frozen"); }, Fails(Status::no_plan, "frozen"));
}

TEST_F(RangeStore, FrozenServesSizesWhoseTextDiffersFromThatOfTheSamples) {
  // The text of a batch of one has no stride, and the samples of this gradient have no constant.
  const std::string batched = "gemm n=32 k=32 stride_b=0 const=b ",
                    gradient = "conv dir=dgrad c=8 k=8 filter=3 stride=2 pad=1 const=b in=";
  for (const std::string& ranged : {batched + "batch=1..8 m=1..16", gradient + "1..16x1..16"})
    plan(ranged, "mode=tune max_plans=1");
  for (const std::string& size : {batched + "m=5", gradient + "7x7"})
    EXPECT_EQ(plan(size, "mode=frozen").source(), Source::neighbour);
  expect_right_at(host(), plan(batched + "m=2..9", "mode=frozen"), {1, 1, 1, 5});
  expect_right_at(host(), plan(gradient + "4..8x4..8", "mode=frozen"), {1, 1, 5, 6});
  EXPECT_THAT([&] { plan("gemm batch=2 m=5 n=32 k=32 const=b", "mode=frozen"); }, Fails(Status::no_plan, "frozen"));
}

TEST_F(RangeStore, OneTuningIsOneWinAndOneInterruptEndsIt) {
  plan(product("1..64"), "mode=tune stable_wins=2");
  EXPECT_TRUE(context()->store.list().empty());
  const auto state = context();
  bool asked = false;
  make_plan(state, parse_problem(product("1..64")), plan_options(state->options, "mode=tune"),
            {.interrupted = [&] { return !std::exchange(asked, true); }});
  EXPECT_TRUE(state->store.list().empty());
}

TEST_F(RangeStore, ASizeGetsItsNeighboursChoiceButOnlyWhenCached) {
  const auto at = [&](int n, const std::string& options = "") {
    return plan_for(planted(), fmt::format("conv n={} c=4 k=4 in=5x5 alpha=0.5", n), options);
  };
  EXPECT_EQ(at(8, "mode=tune").measurement().tag, "e:v=2");
  const int64_t runs = planted_runs;
  EXPECT_THAT(at(7).description(), HasSubstr("e:v=2 source=neighbour"));
  EXPECT_THAT(at(1).description(), HasSubstr("e:v=0 source=heuristic"));
  EXPECT_THAT(at(7, "mode=heuristic").description(), HasSubstr("e:v=0 source=heuristic"));
  EXPECT_THAT(at(7, "exclude=*v=2").description(), HasSubstr("e:v=1 source=neighbour"));
  EXPECT_THAT([&] { at(7, "mode=frozen"); }, Fails(Status::no_plan, "n=7"));
  EXPECT_EQ(plan_for(planted(), "conv n=7 c=4 k=8 in=5x5 alpha=0.5").source(), Source::heuristic);
  const Plan ranged = plan_for(planted(), "conv n=1..32 c=4 k=4 in=5x5 alpha=0.5");
  EXPECT_THAT(ranged.reshape("n=8").description(), HasSubstr("e:v=2 source=stored"));
  EXPECT_THAT(ranged.reshape("n=7").description(), HasSubstr("e:v=2 source=neighbour"));
  EXPECT_EQ(planted_runs, runs);
}

TEST_F(RangeStore, OnlyMissesAreRecorded) {
  plan(product("1..50"), "mode=tune max_plans=1");
  const Variable record("HONE_RECORD", folder_ / "misses.txt");
  const Plan within = plan(product("1..50"));
  within.reshape("m=33");
  plan(product("34"));
  plan(product("1..90")).reshape("m=77");
  plan(product("60"), "", &within);
  EXPECT_EQ(bytes_in(folder_ / "misses.txt"), product("1..90") + '\n' + product("60") + '\n');
}

TEST_F(RangeStore, APlanLikeAnotherIsTunedAndSharesItsConstant) {
  const auto state = context();
  const Catalogue catalogue = catalogue_for_tag(*state->device, parse_problem(product("64")), "gemm");
  Candidate narrow = catalogue.list().front();
  narrow.config[0] = 1;  // A width that no search would try.
  Plan first = plan_for(state, product("64"), "tag=" + catalogue.tag(narrow));
  const std::vector<float> weights(size_t{48} * 40, 1);
  first.set_constant(uid::b, weights.data());
  EXPECT_THAT([&] { plan_for(state, product("30"), "mode=frozen", &first); }, Fails(Status::no_plan, "m=30"));
  for (const auto& [mode, source] :
       {std::pair("cached", Source::neighbour), {"tune", Source::tuned}, {"frozen", Source::stored}}) {
    Plan second = plan_for(state, product("30"), std::string("mode=") + mode, &first);
    EXPECT_EQ(second.source(), source);
    EXPECT_TRUE(second.share_constant(first)) << second.description();
  }
  // That search was narrowed, so it does not count as the problem's own.
  EXPECT_FALSE(is_tuned(state, parse_problem(product("30")), state->options));
  Plan ranged = plan_for(state, product("1..90"), "", &first);
  EXPECT_TRUE(ranged.share_constant(first));
  Plan transposed = plan_for(state, product("30") + " b=col", "", &first);
  EXPECT_FALSE(transposed.share_constant(first));
}

TEST(RangeSizes, RiseInEqualRatiosAndStopShortOfHugeSizes) {
  const auto rows = [](const std::string& text) {
    std::vector<int64_t> found;
    for (const RuntimeSizes& sizes : RangeSizes(parse_problem(text), host()).samples) found.push_back(sizes[kAxes]);
    return found;
  };
  EXPECT_THAT(rows("gemm m=0..512 n=8 k=8"), ElementsAre(1, 5, 23, 108, 512));
  EXPECT_THAT(rows("gemm m=7..8 n=8 k=8"), ElementsAre(7, 8));
  EXPECT_LT(rows("gemm m=1..1000000 n=4096 k=4096").back(), 400);
}

}  // namespace
}  // namespace hone::impl
