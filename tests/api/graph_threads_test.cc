#include <thread>

#include "support/small_cnn.h"

namespace hone {
namespace {

TEST(GraphThreads, ReshapeOnePlanAndExecuteOneWithAWorkspaceEach) {
  const Context context("threads=3 db=none");
  const SmallCnn net(1, 4);
  const Plan ranged = net.plan(context), shared = ranged.reshape("batch=2");
  const auto serve = [&](int thread) {
    for (int round = 0; round < 3; ++round) {
      const int batch = 1 + (thread + round) % 4;
      net.expect_right(context, ranged.reshape("batch=" + std::to_string(batch)), batch);
      net.expect_right(context, shared);
    }
  };
  std::vector<std::jthread> threads(6);
  for (int i = 0; i < std::ssize(threads); ++i) threads[i] = std::jthread([&, i] { EXPECT_NO_THROW(serve(i)); });
}

}  // namespace
}  // namespace hone
