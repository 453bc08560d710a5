// Looser arithmetic runs only by consent, and a store that was tuned with it still serves those who give none.
#include <cmath>
#include <random>

#include "backends/cpu/cpu_device.h"
#include "support/captured_log.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/planted.h"

namespace hone::impl {
namespace {

using ::testing::HasSubstr;

class Math : public ::testing::Test {
 protected:
  std::string plan(const std::string& options) const {
    const Plan made =
        planner_for(planted_context(plants, "db=" + folder / "plans.db"), "gemm m=8 n=8 k=8", options).plan();
    return made.measurement().tag + ' ' + std::string(name(made.source()));
  }

  TemporaryFolder folder;
  const CapturedLog log;
  std::vector<Plant> plants{{.name = "loose", .seconds = {1e-3}, .notes = kFastMath}, {"plain", {5e-3, 3e-3}}};
};

TEST_F(Math, IsExactUnlessAsked) {
  EXPECT_EQ(plan(""), "plain:v=0 heuristic");
  EXPECT_EQ(plan("math=fast"), "loose heuristic");
  EXPECT_EQ(plan("math=bf16,fast math=exact"), "plain:v=0 heuristic");
  EXPECT_THAT([&] { plan("tag=loose"); }, Fails(Status::invalid, "needs math=fast"));
  EXPECT_THAT([&] { plan("engines=loose"); }, Fails(Status::no_plan, "need math=fast"));
  EXPECT_THAT([&] { plan("math=quick"); }, Fails(Status::invalid, "expected one of exact"));
  EXPECT_THAT([&] { plan("math=exact,fast"); }, Fails(Status::invalid, "must stand alone"));
}

TEST_F(Math, OneStoreServesBothKinds) {
  EXPECT_EQ(plan("mode=tune"), "plain:v=1 tuned");
  EXPECT_EQ(plan("mode=tune exclude=*v=1"), "plain:v=0 stored");
  EXPECT_EQ(plan("mode=tune math=fast"), "loose tuned");
  const int64_t runs = planted_runs;
  EXPECT_EQ(plan("mode=tune"), "plain:v=1 stored");
  EXPECT_EQ(plan("mode=frozen math=fast"), "loose stored");
  EXPECT_EQ(planted_runs, runs);
}

TEST_F(Math, AWinnerThatHasComeToNeedConsentGivesWayAndIsTunedAgain) {
  plants[0].notes = 0;
  EXPECT_EQ(plan("mode=tune"), "loose tuned");
  plants[0].notes = kFastMath;
  EXPECT_EQ(plan("mode=frozen"), "plain:v=1 stored");
  EXPECT_EQ(plan("mode=tune"), "plain:v=1 tuned");
  EXPECT_EQ(plan("mode=tune"), "plain:v=1 stored");
}

TEST_F(Math, AFrozenDeploymentStartsEvenIfNothingElseWasMeasured) {
  EXPECT_EQ(plan("mode=tune math=fast max_plans=1"), "loose tuned");
  EXPECT_EQ(plan("mode=frozen"), "plain:v=0 nearest");
  EXPECT_THAT([&] { plan("mode=frozen math=fast exclude=loose"); }, Fails(Status::no_plan, "mode=frozen"));
}

// On a machine that has the paired tiles, which is where a default could go wrong.
TEST(ExactMath, AProductWithTheIdentityIsItsOtherFactor) {
  constexpr size_t kSide = 256;
  const auto context = std::make_shared<Context>("db=none", cpu::make_device(every_machine(1).front()));
  std::mt19937 random(1);
  std::vector<float> a(kSide * kSide), identity(a.size()), d(a.size());
  for (float& value : a) value = std::normal_distribution<float>()(random);
  for (size_t i = 0; i < kSide; ++i) identity[i * kSide + i] = 1;
  const auto expect_exact = [&](const Plan& plan) {
    const Buffer workspace(*context->device, plan.workspace_size());
    plan.execute({{{uid::a, a.data(), 0}, {uid::b, identity.data(), 0}, {uid::d, d.data(), 0}}}, workspace.data());
    EXPECT_TRUE(d == a) << plan.description();
  };
  expect_exact(planner_for(context, "gemm m=256 n=256 k=256").plan());
  Planner planner = planner_for(context, "gemm m=256 n=256 k=256", "search=guided sampling=once");
  for (const Measurement& result : planner.find()) {
    if (result.ok()) expect_exact(planner.plan_of(result));
  }
  for (const Measurement& result :
       planner_for(context, "conv c=32 k=32 in=8x8 filter=3", "sampling=once max_plans=1").find())
    EXPECT_THAT(result.tag, ::testing::Not(::testing::AnyOf(HasSubstr("paired:"), HasSubstr("paired=1"))));
}

}  // namespace
}  // namespace hone::impl
