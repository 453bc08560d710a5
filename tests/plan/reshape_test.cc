// Every size of a range is right, and reads the one packed constant.
#include <set>

#include "backends/cpu/cpu_device.h"
#include "ops/ranges.h"
#include "ops/text.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/reshaping.h"

namespace hone::impl {
namespace {

using ::testing::HasSubstr;

RuntimeSizes random_sizes(RandomProblems& random, RuntimeSizes least, const RuntimeSizes& most) {
  for (size_t i = 0; i < least.size(); ++i) least[i] = random.between(least[i], random.between(least[i], most[i]));
  return least;
}

// A random problem with a constant B, whose sizes are the upper ends of its ranges.
Problem random_ranges(RandomProblems& random, bool any_type) {
  for (;;) {
    Problem problem = random.next(any_type);
    problem.const_b = random.between(0, 4) > 0;
    const RuntimeSizes most = runtime_sizes(problem);
    try {
      problem = with_ranges(problem, random_sizes(random, {0, 1, 1, std::min<int64_t>(1, most[kAxes])}, most));
    } catch (const Error&) {
      continue;  // The filter does not fit the smallest image, or B would change its size.
    }
    if (problem.least) return problem;
  }
}

// With the tag of a random candidate, so that every format gets its turn. Nothing if that format cannot serve the
// range.
std::optional<Plan> with_random_tag(const std::shared_ptr<Context>& context, const Problem& ranged,
                                    RandomProblems& random) {
  const Catalogue catalogue(context->device->engines(false).engines, at_sizes(ranged, runtime_sizes(ranged)), true);
  std::vector<Candidate> all = catalogue.list();
  const auto engine = size_t(random.between(0, int64_t(catalogue.engine_count()) - 1));
  std::erase_if(all, [&](const Candidate& each) { return each.engine != engine; });
  if (all.empty()) return std::nullopt;
  try {
    return plan_for(context, canonical_text(ranged),
                    "math=fast tag=" + catalogue.tag(all[random.between(0, std::ssize(all) - 1)]));
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), HasSubstr("does not serve all of"));
    return std::nullopt;
  }
}

TEST(Reshape, RandomRangesOnEveryInstructionSet) {
  RandomProblems random(21, 4e6);
  std::vector<std::shared_ptr<Context>> contexts;
  for (const cpu::Machine& machine : every_machine(3))
    contexts.push_back(std::make_shared<Context>("db=none", cpu::make_device(machine)));
  std::set<std::string> engines;
  for (int i = 0; i < random_count(400); ++i) {
    const std::shared_ptr<Context>& context = contexts[i % contexts.size()];
    const Problem problem = random_ranges(random, i % 3 == 0);
    SCOPED_TRACE(canonical_text(problem));
    const RuntimeSizes least = *problem.least, most = runtime_sizes(problem);
    std::optional<Plan> tagged = with_random_tag(context, problem, random);
    const Plan plan = tagged && i % 4 != 0 ? std::move(*tagged) : plan_for(context, canonical_text(problem));
    engines.emplace(engine_of(plan.measurement().tag));
    for (const RuntimeSizes& sizes : {least, most, random_sizes(random, least, most)})
      expect_right_at(*context->device, plan, sizes);
    for (int j = 0; j < 8; ++j) expect_reshaped(plan, random_sizes(random, least, most));
  }
  if (random_count(400) >= 400) {
    EXPECT_THAT(engines, ::testing::IsSupersetOf({"gemm", "implicit", "dot", "depthwise", "overlap_add"}));
  }
}

TEST(Reshape, ABatchThatSharesItsConstantMayBeEmpty) {
  const auto context = std::make_shared<Context>("db=none");
  const Plan plan = plan_for(context, "gemm batch=0..4 m=5 n=40 k=24 stride_b=0 const=b");
  for (const int64_t batch : {0, 1, 4}) expect_right_at(*context->device, plan, {batch, 1, 1, 5});
}

TEST(Reshape, WinogradKeepsItsTileOnImagesThatWouldNotChooseIt) {
  const auto context = std::make_shared<Context>("db=none threads=2");
  for (const char* layer : {"conv n=1..3 c=32 k=40 in=1..30x1..26 filter=3 pad=1 bias=1 const=b",
                            "conv dir=dgrad c=16 k=32 in=3..24x3..24 filter=3 pad=1 const=b"}) {
    const Plan plan = plan_for(context, layer, "engines=winograd");
    const RuntimeSizes least = *plan.problem().least;
    for (const RuntimeSizes& sizes : {least, {1, 1, least[2], 23}, {1, 1, 7, 5}, runtime_sizes(plan.problem())})
      expect_right_at(*context->device, plan, sizes);
  }
}

TEST(Reshape, TheWorkspaceAndTheFormatHoldForEveryRowCountAndManyThreads) {
  for (const int threads : {2, 24}) {
    const auto context = std::make_shared<Context>("db=none", cpu::make_device(every_machine(threads).back()));
    for (const char* text : {"gemm m=1..300 n=96 k=6000 const=b", "gemm m=1..300 n=700 k=900 a=col dtype=f16"}) {
      const Plan plan = plan_for(context, text);
      for (int64_t m = 1; m <= 300; m += 1 + m / 16) expect_reshaped(plan, {1, 1, 1, m});
    }
  }
}

TEST(Reshape, WhereNoPackedFormatServesEverySizeTheConstantIsKeptAsGiven) {
  // An image of one pixel has one phase, and larger ones have four.
  const auto context = std::make_shared<Context>("db=none");
  const Plan plan = plan_for(context, "conv dir=dgrad c=8 k=8 in=1..9x1..9 filter=3 pad=1 stride=2 const=b");
  EXPECT_EQ(plan.format().name, kPlainFormat);
  for (const int64_t side : {1, 2, 9}) expect_right_at(*context->device, plan, {1, 1, side, side});
}

TEST(Reshape, ASizeWithNothingToSumReadsAnyFormat) {
  const auto context = std::make_shared<Context>("db=none");
  const Plan plan = plan_for(context, "conv dir=dgrad c=16 k=3 in=1..9x2 filter=1x3 stride=3 pad=1 const=b");
  for (int64_t height = 1; height <= 9; ++height) expect_right_at(*context->device, plan, {1, 1, height, 2});
}

TEST(Reshape, AnUpperEndBeyondTheMemoryIsOnlyABound) {
  const auto context = std::make_shared<Context>("db=none");
  expect_right_at(*context->device, plan_for(context, "gemm m=1..100000000000 n=64 k=64 const=b"), {1, 1, 1, 37});
}

TEST(Reshape, OnOpencl) {
  const auto context = std::make_shared<Context>("db=none device=opencl");
  const Plan product = plan_for(context, "gemm m=1..200 n=40 k=70 bias=1 const=b");
  for (const int64_t m : {1, 37}) expect_right_at(*context->device, product, {1, 1, 1, m});
  for (const char* engines : {"implicit", "winograd"}) {
    const Plan layer = plan_for(context, "conv n=1..2 c=16 k=16 in=12..30x12..30 filter=3 pad=1 const=b",
                                std::string("engines=") + engines);
    expect_right_at(*context->device, layer, {2, 1, 13, 19});
  }
}

}  // namespace
}  // namespace hone::impl
