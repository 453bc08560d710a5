#include "ops/text.h"
#include "support/conformance.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

class ThreadCount : public ::testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Any, ThreadCount, ::testing::Values(2, 3, 16, 64), ::testing::PrintToStringParamName());

TEST_P(ThreadCount, Conforms) {
  const int threads = GetParam();
  Conformance conformance({every_machine(threads).front()});
  conformance.check_random(threads, threads > 3 ? 15 : 100, threads == 3);
  for (const char* text :
       {"conv c=64 k=96 in=28x28 filter=3 pad=1 bias=1 reduce=1 const=b",
        "conv dir=wgrad n=2 c=32 k=48 in=28x28 filter=3 pad=1",
        "conv dir=wgrad n=4 c=96 k=96 groups=96 in=56x56 filter=3 pad=1",
        "conv c=96 k=96 groups=96 in=56x56 filter=5 pad=2 act=relu6", "gemm m=20 n=30 k=40000 b=col beta=1"}) {
    conformance.check(parse_problem(text), 3);
  }
}

}  // namespace
}  // namespace hone::impl
