#include "tune/measure/local_sizes.h"

#include <algorithm>

#include "support/expect.h"

namespace hone::impl {
namespace {

using ::testing::Contains;
using ::testing::Not;

StageShape stage(bool ragged = true) { return {"gemm", "id", {100, 9, 3}, {4, 4, 1}, {128, 128, 2}, 128, ragged}; }

TEST(LocalSizes, EachSetContinuesTheLastWithinTheLimits) {
  std::vector<WorkSize> narrower{kDriversChoice};
  for (const Breadth breadth : {Breadth::rapid, Breadth::normal, Breadth::exhaustive}) {
    const std::vector<WorkSize> sizes = local_size_candidates(stage(), breadth);
    ASSERT_GT(sizes.size(), narrower.size());
    EXPECT_TRUE(std::equal(narrower.begin(), narrower.end(), sizes.begin()));
    for (const WorkSize& size : sizes) EXPECT_TRUE(items_in(size) <= 128 && size[1] <= 9 && size[2] <= 2);
    narrower = sizes;
  }
  EXPECT_THAT(narrower, Contains(WorkSize{7, 5, 2}));
  EXPECT_THAT(local_size_candidates(stage(), Breadth::normal),
              ::testing::AllOf(Contains(WorkSize{25, 4, 1}), Not(Contains(WorkSize{7, 1, 1}))));
}

TEST(LocalSizes, AKernelWithoutAGuardGetsOnlyDivisors) {
  EXPECT_THAT(local_size_candidates(stage(false), Breadth::exhaustive), Contains(WorkSize{25, 3, 1}));
  for (const WorkSize& size : local_size_candidates(stage(false), Breadth::exhaustive)) {
    EXPECT_TRUE(size == kDriversChoice || 100 % size[0] + 9 % size[1] + 3 % size[2] == 0);
  }
}

TEST(LocalSizes, TheSearchWarmsUpSurvivesFailuresAndResumes) {
  std::map<WorkSize, int> runs;
  const auto time = [&](const WorkSize& size) {
    if (size[0] == 64) throw Error(Status::out_of_memory, "no resources");
    return ++runs[size] == 1 ? 100.0 : size == WorkSize{50, 2, 1} ? 1.0 : 2.0;
  };
  int asked = 0;
  const LocalSizeChoice part =
      search_local_size(stage(), Breadth::normal, {stage().local}, time, [&] { return ++asked > 5; });
  EXPECT_EQ(part.size, stage().local) << "a tie keeps the incumbent";
  EXPECT_EQ(part.tried, 5);
  const int drivers_runs = runs[kDriversChoice];
  EXPECT_EQ(search_local_size(stage(), Breadth::normal, part, time, [] { return false; }).size, (WorkSize{50, 2, 1}));
  EXPECT_EQ(runs[kDriversChoice], drivers_runs);
}

}  // namespace
}  // namespace hone::impl
