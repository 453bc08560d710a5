// A server that meets ever new shapes must not grow.
#include "hone/hone.hpp"
#include "memory/heap.h"
#include "support/expect.h"
#include "support/small_cnn.h"

namespace hone {
namespace {

TEST(Growth, AHundredThousandShapesLeaveNothingBehind) {
  const TemporaryFolder folder;
  const Context context("threads=1 engines=gemm db=" + folder / "plans.db");
  const Plan tuned(context, "gemm m=1 n=1 k=1", "mode=tune sampling=once");  // So that there is a store to ask.
  const Variable record("HONE_RECORD", folder / "misses.txt");
  const auto most_bytes_while_planning = [&](int begin, int end) {
    int64_t most = 0;
    for (int i = begin; i < end; ++i) {
      const Plan plan(context, "gemm k=4 m=" + std::to_string(1000 + i / 16) + " n=" + std::to_string(1 + i % 16));
      most = std::max(most, heap::live_bytes());
    }
    return most;
  };
  // The slack is less than a byte for each shape.
  const int64_t early = most_bytes_while_planning(0, 20'000);
  EXPECT_LT(most_bytes_while_planning(20'000, 100'000), early + 64'000);
}

TEST(Growth, ExecutingAGraphAllocatesOnlyForItsLargeUids) {
  const Context context("threads=2 db=none");
  SmallCnn net;
  const int64_t again = net.graph.output(net.graph.tensor("x"), "again", {.uid = 1000});
  const Plan plan = net.plan(context);
  const std::vector<float> x(2 * SmallCnn::kImage);
  std::vector<float> y(2 * SmallCnn::kClasses), copy(x.size());
  const Buffer workspace(context, plan.workspace_size());
  const VariantPack pack({{net.input, x.data()}, {net.output, y.data()}, {again, copy.data()}}, workspace.data());
  plan.execute(pack);
  const int64_t before = heap::allocations();
  plan.execute(pack);
  EXPECT_LE(heap::allocations() - before, 3 * 2);  // Each of the two outputs is noted in three tables.
}

TEST(Growth, TheSizesOfAGraphLeaveNothingBehind) {
  const Context context("threads=1 db=none");
  const Plan ranged = SmallCnn(1, 2000).plan(context);
  const auto most_bytes_while_reshaping = [&](int begin, int end) {
    int64_t most = 0;
    for (int batch = begin; batch < end; ++batch) {
      const Plan plan = ranged.reshape("batch=" + std::to_string(batch));
      most = std::max(most, heap::live_bytes());
    }
    return most;
  };
  const int64_t early = most_bytes_while_reshaping(1, 1000);
  EXPECT_LT(most_bytes_while_reshaping(1000, 2000), early + 64'000);
}

}  // namespace
}  // namespace hone
