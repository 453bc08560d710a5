#include <array>
#include <optional>
#include <thread>

#include "hone/engine.hpp"
#include "support/expect.h"

namespace hone {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

constexpr int kWidth = 48;
constexpr const char* kRanged = "gemm m=0..100 n=48 k=48 const=b";

std::vector<float> filled(int rows, float value) {
  std::vector<float> values(size_t(rows) * kWidth, value);
  return values;
}

// D for an A of ones.
std::vector<float> product_of(const Plan& plan, int rows, void* workspace) {
  std::vector<float> a = filled(rows, 1), d = filled(rows, -1);
  plan.execute({{{uid::a, a.data()}, {uid::d, d.data()}}, workspace});
  return d;
}

TEST(ReshapeApi, TheConstantIsSetBeforeOrAfterAndOutlivesItsPlan) {
  const Context context("db=none");
  std::optional<Plan> ranged(std::in_place, context, kRanged);
  const Buffer workspace(context, ranged->workspace_size());
  Plan early = ranged->reshape("m=37");
  EXPECT_EQ(early.problem(), Problem("gemm m=37 n=48 k=48 const=b"));
  EXPECT_THAT([&] { product_of(early, 37, workspace.data()); }, Fails(Status::invalid, "never set"));
  ranged->set_constant(uid::b, filled(kWidth, 1).data());
  EXPECT_THAT(product_of(early, 37, workspace.data()), Each(kWidth));
  const Plan late = ranged->reshape("m=100");
  ranged->set_constant(uid::b, filled(kWidth, 2).data());
  EXPECT_THAT([&] { product_of(*ranged, 100, workspace.data()); }, Fails(Status::invalid, "m=0..100: reshape it"));
  EXPECT_THAT([&] { early.set_constant(uid::b, filled(kWidth, 3).data()); },
              Fails(Status::invalid, "plan with the ranges"));
  ranged.reset();
  EXPECT_THAT(product_of(early, 37, workspace.data()), Each(2 * kWidth));
  EXPECT_THAT(product_of(late, 100, workspace.data()), Each(2 * kWidth));
  EXPECT_THAT(product_of(early.reshape("m=1"), 1, workspace.data()), Each(2 * kWidth));
  EXPECT_TRUE(product_of(early.reshape("m=0"), 0, workspace.data()).empty());
}

TEST(ReshapeApi, InC) {
  hone_context* context = nullptr;
  hone_plan *ranged = nullptr, *plan = nullptr;
  ASSERT_EQ(hone_context_create("db=none", &context), HONE_OK);
  ASSERT_EQ(hone_plan_create(context, "conv n=1..4 c=1 k=1 in=2..9x2..64 filter=2 const=b", nullptr, &ranged), HONE_OK);
  EXPECT_EQ(hone_plan_reshape(ranged, "n=5 in=2x3", &plan), HONE_INVALID);
  EXPECT_STREQ(hone_last_error(), "n=5 lies outside the plan's n=1..4");
  EXPECT_EQ(hone_plan_reshape(ranged, "n=1", &plan), HONE_INVALID);
  EXPECT_THAT(hone_last_error(), HasSubstr("in=2..9x2..64"));
  EXPECT_EQ(hone_plan_reshape(ranged, nullptr, &plan), HONE_INVALID);
  EXPECT_EQ(plan, nullptr);
  ASSERT_EQ(hone_plan_reshape(ranged, "n=1 in=2x3", &plan), HONE_OK);
  std::array<float, 6> x{1, 2, 3, 4, 5, 6};
  std::array<float, 2> y{};
  const std::array<float, 4> w{1, 10, 100, 1000};
  void* workspace = nullptr;
  ASSERT_EQ(hone_plan_set_constant(ranged, HONE_UID_B, w.data()), HONE_OK);
  ASSERT_EQ(hone_malloc(context, hone_plan_workspace_size(ranged), &workspace), HONE_OK);
  hone_plan_destroy(ranged);
  const std::array<hone_binding, 2> bindings{{{HONE_UID_A, x.data(), 0}, {HONE_UID_D, y.data(), 0}}};
  EXPECT_EQ(hone_plan_execute(plan, bindings.data(), bindings.size(), workspace), HONE_OK);
  EXPECT_THAT(y, ::testing::ElementsAre(5421, 6532));
  hone_free(context, workspace);
  hone_plan_destroy(plan);
  hone_context_destroy(context);
}

TEST(ReshapeApi, ARangeOfOneSizeIsThatSize) {
  const Context context("db=none");
  Plan plan(context, "gemm m=8..8 n=48 k=48 const=b");
  const Plan same = plan.reshape("m=8");
  plan.set_constant(uid::b, filled(kWidth, 1).data());
  EXPECT_THAT(product_of(same, 8, Buffer(context, plan.workspace_size()).data()), Each(kWidth));
  EXPECT_THAT([&] { plan.reshape("m=9"); }, Fails(Status::invalid, "m=9 lies outside the plan's m=8"));
  EXPECT_THAT([&] { find(context, kRanged); }, Fails(Status::invalid, "one size"));
}

TEST(ReshapeApi, AProgramsEngineIsCheckedAtEachSizeAndReplacedWhereItIsWrongOrAbsent) {
  const Context context("db=none");
  // It takes even numbers of rows, and forgets those beyond a multiple of four.
  const auto space = [](const Problem& problem) {
    return problem.gemm()->m % 2 == 0 ? std::optional(Space{.knobs = {{"v", {1}}}}) : std::nullopt;
  };
  const auto build = [](const Problem& problem, const Configuration& /*configuration*/) {
    return Kernel{[rows = problem.gemm()->m / 4 * 4](const Operands& operands) {
      const float *a = operands.data<float>(uid::a), *b = operands.data<float>(uid::b);
      for (int64_t i = 0; i < rows * kWidth; ++i) {
        double sum = 0;
        for (int64_t k = 0; k < kWidth; ++k) sum += double(a[i / kWidth * kWidth + k]) * b[k * kWidth + i % kWidth];
        operands.data<float>(uid::d)[i] = float(sum);
      }
    }};
  };
  add_engine(context, {"fours", space, build});
  Plan ranged(context, "gemm m=4..16 n=48 k=48 const=b", "tag=fours:v=1");
  ranged.set_constant(uid::b, filled(kWidth, 1).data());
  const Buffer workspace(context, ranged.workspace_size());
  for (const int rows : {6, 7, 8}) {
    const Plan plan = ranged.reshape("m=" + std::to_string(rows));
    EXPECT_EQ(plan.tag().starts_with("fours"), rows == 8) << plan.describe();
    EXPECT_THAT(product_of(plan, rows, workspace.data()), Each(kWidth));
  }
}

TEST(ReshapeApi, ThreadsReshapeAndExecuteAtOnce) {
  const Context context("db=none threads=3");
  Plan ranged(context, kRanged);
  ranged.set_constant(uid::b, filled(kWidth, 1).data());
  std::vector<std::jthread> threads(6);
  for (int thread = 0; thread < 6; ++thread) {
    threads[thread] = std::jthread([&, thread] {
      const Buffer workspace(context, ranged.workspace_size());
      for (int rows = 1 + thread; rows <= 100; rows += 5)
        EXPECT_THAT(product_of(ranged.reshape("m=" + std::to_string(rows)), rows, workspace.data()), Each(kWidth));
    });
  }
}

}  // namespace
}  // namespace hone
