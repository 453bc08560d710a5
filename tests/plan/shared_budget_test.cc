#include "plan/shared_budget.h"

#include "support/expect.h"

namespace hone::impl {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;

struct Layer {
  Workload workload;
  double seconds, needs;
};

// What each layer spends. A glance costs a tenth of a second.
std::vector<double> spending(const std::vector<Layer>& layers, double budget) {
  std::vector<Workload> workloads(layers.size());
  std::ranges::transform(layers, workloads.begin(), &Layer::workload);
  std::vector<double> spent(layers.size());
  share_budget(
      workloads, true, [&] { return budget; },
      [&](const TuningStep& step) {
        const Layer& layer = layers[step.problem];
        const double cost = std::min({step.budget, layer.needs - spent[step.problem], step.glance ? 0.1 : step.budget});
        budget -= cost;
        spent[step.problem] += cost;
        return StepResult{spent[step.problem] > 0 ? layer.seconds : 0, spent[step.problem] >= layer.needs - 1e-9};
      });
  return spent;
}

TEST(SharedBudget, GoesByCountAndMeasuredTimeAndNotByOperations) {
  EXPECT_THAT(spending({{{1e9, 1}, 1e-3, 99}, {{1e6, 1}, 3e-3, 99}, {{1e6, 6}, 1e-3, 99}}, 10.3),
              ElementsAre(DoubleNear(1.1, 1e-6), DoubleNear(3.1, 1e-6), DoubleNear(6.1, 1e-6)));
}

TEST(SharedBudget, WhatOneLeavesGoesToTheOthers) {
  EXPECT_THAT(spending({{{1, 1}, 2e-3, 99}, {{1, 1}, 1e-3, 1}}, 9),
              ElementsAre(DoubleNear(8, 1e-6), DoubleNear(1, 1e-6)));
}

TEST(SharedBudget, TooLittleForAllGlancesGoesToTheLargest) {
  const std::vector<double> spent = spending({{{1e3, 1}, 1e-6, 99}, {{1e9, 1}, 1, 99}}, 0.2);
  EXPECT_NEAR(spent[1], 0.2, 1e-3);
}

}  // namespace
}  // namespace hone::impl
