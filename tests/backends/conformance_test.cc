#include "support/conformance.h"

#include <fmt/format.h>

#include "problem/text.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

// $HONE_TEST_ROUNDS multiplies the number of random problems, for a longer hunt.
void check_random(Conformance& conformance, uint64_t seed, int count, bool any_type) {
  const char* rounds = std::getenv("HONE_TEST_ROUNDS");
  RandomProblems problems(seed);
  for (int i = 0; i < count * (rounds != nullptr ? std::stoi(rounds) : 1); ++i)
    conformance.check(problems.next(any_type));
}

TEST(Conformance, RandomProblemsInF32) {
  Conformance conformance(every_machine(1));
  check_random(conformance, 1, 400, false);
  conformance.expect_every_engine_checked();
}

TEST(Conformance, RandomProblemsInEveryTypeAndLayout) {
  Conformance conformance(every_machine(1));
  check_random(conformance, 2, 400, true);
  conformance.expect_every_engine_checked();
}

TEST(Conformance, AnyNumberOfThreads) {
  for (const int threads : {2, 3, 16, 64}) {
    Conformance conformance({every_machine(threads).front()});
    check_random(conformance, threads, threads > 3 ? 15 : 100, threads == 3);
    for (const char* text :
         {"conv c=64 k=96 in=28x28 filter=3 pad=1 bias=1 reduce=1 const=b",
          "conv dir=wgrad n=2 c=32 k=48 in=28x28 filter=3 pad=1",
          "conv dir=wgrad n=4 c=96 k=96 groups=96 in=56x56 filter=3 pad=1",
          "conv c=96 k=96 groups=96 in=56x56 filter=5 pad=2 act=relu6", "gemm m=20 n=30 k=40000 b=col beta=1"}) {
      conformance.check(parse_problem(text), 3);
    }
  }
}

TEST(Conformance, EveryEdgeOfATile) {
  Conformance conformance(every_machine(1));
  for (int m = 1; m <= 17; ++m) {
    for (int n = m % 3 + 1; n <= 67; n += 3) {
      conformance.check(
          parse_problem(fmt::format("gemm m={} n={} k={} bias=1 beta=1 act=relu", m, n, (m + n) % 9 + 1)));
    }
  }
}

TEST(Conformance, EveryEdgeOfAWindow) {
  Conformance conformance(every_machine(1));
  for (int width = 1; width <= 18; ++width) {
    for (const char* kind : {"c=17 k=19 filter=3 pad=1", "c=19 k=19 groups=19 filter=3 pad=1 stride=2",
                             "c=32 k=32 groups=32 filter=3 pad=1", "c=16 k=16 groups=16 filter=7 pad=3",
                             "c=3 k=16 filter=5 pad=2 stride=2", "dir=wgrad c=16 k=18 filter=3 pad=1"}) {
      conformance.check(parse_problem(fmt::format("conv in={}x{} {}", 19 - width, width, kind)));
    }
  }
}

}  // namespace
}  // namespace hone::impl
