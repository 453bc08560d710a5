// Graphs whose named sizes have no upper end.
#include <gmock/gmock.h>

#include <random>

#include "base/fail.h"
#include "graph/graph_check.h"
#include "graph/random_graphs.h"
#include "ops/graph/text.h"
#include "ops/graph/typical_sizes.h"
#include "ops/ranges.h"
#include "ops/text.h"
#include "plan/planning.h"
#include "plan/range_sizes.h"
#include "support/conformance.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class OpenSizes : public ::testing::Test {
 protected:
  static Graph graph_of(const std::string& lines) { return parse_graph("graph\n" + lines); }

  GraphPlan plan_of(const std::string& lines, const std::string& options = "") const {
    return {context_, graph_of(lines), plan_options(context_->options, options)};
  }

  // The operations and the problem of each step.
  static std::vector<std::string> steps_in(const GraphPlan& plan) {
    std::vector<std::string> steps;
    for (const StepSummary& step : plan.steps())
      steps.push_back(step.operations + (step.plan != nullptr ? ": " + canonical_text(step.plan->problem()) : ""));
    return steps;
  }

  std::vector<std::string> samples_in(const std::string& text) const {
    const Problem ranged = parse_problem(text);
    const RangeSizes sizes(ranged, *context_->device);
    std::vector<std::string> samples;
    samples.reserve(sizes.samples.size());
    for (const RuntimeSizes& each : sizes.samples)
      samples.push_back(sizes_text(ranged, at_sizes(ranged, each)) + (each == sizes.pivot ? " pivot" : ""));
    return samples;
  }

  const std::shared_ptr<Context> context_ = std::make_shared<Context>("db=none threads=2");
};

TEST_F(OpenSizes, KeepTheirText) {
  EXPECT_THAT(graph_text(graph_of("size n=0..\nx = input shape=n\noutput x")), HasSubstr("size n=0..\n"));
  for (const char* text :
       {"gemm m=3.. n=8 k=8", "conv n=1.. c=4 k=4 in=2..9x100..", "attention tokens=1..x0.. features=8"})
    EXPECT_EQ(canonical_text(parse_problem(text)), text);
  EXPECT_TRUE(covers(parse_problem("gemm m=1.. n=8 k=8"), parse_problem("gemm m=2..1000000 n=8 k=8")));
  EXPECT_FALSE(covers(parse_problem("gemm m=1..1000000 n=8 k=8"), parse_problem("gemm m=2.. n=8 k=8")));
}

TEST_F(OpenSizes, AreToldFromThoseThatAreBounded) {
  const std::vector<NamedSize> names{{"t", 0, kOpenEnd}, {"b", 1, 1 << 20}};
  for (const Size& size : parse_size_list("t,b*t,(t+1)/2,max(t,100000),t*t*t*t*t*t*t/3", names))
    EXPECT_TRUE(size.is_open()) << size.text();
  for (const Size& size : parse_size_list("7,b*b*b*b,min(t,512),1-min(t,1)", names))
    EXPECT_FALSE(size.is_open()) << size.text();
}

TEST_F(OpenSizes, SimplifyTheDifferenceOfAQuotientAndItsDividend) {
  const std::vector<NamedSize> names{{"h", 0, kOpenEnd}};
  EXPECT_EQ(shape_text(parse_size_list("h+max(0,2*((h+1)/2)-h),min(h,h/3),max(0,2*(h/2)-h+1)+h", names)),
            shape_text(parse_size_list("2*((h+1)/2),h/3,2*(h/2)+1", names)));
  EXPECT_EQ(parse_size_list("2*((h+1)/2)-h", names)[0].least(), 0);
  EXPECT_EQ(parse_size_list("max(0,2*(h/2)-h)", names)[0], 0);
  EXPECT_EQ(parse_size_list("min(0,2*(h/2)-h)", names)[0].at({5}), -1);
}

TEST_F(OpenSizes, HaveTypicalValuesThatSuitTheOperations) {
  EXPECT_THAT(
      typical_sizes(graph_of("size n=0.. t=0..\nx = input shape=n,t\na b = split x axis=1 sizes=999,t-999\noutput a")),
      ElementsAre(1, 16384));
}

TEST_F(OpenSizes, MeetTheLimitsAtTheSizeInHand) {
  const GraphPlan open = plan_of("size a=0.. b=0..\nx = input shape=a,b,8\nt = relu x\ny = softmax t\noutput y");
  EXPECT_EQ(open.workspace_size(), 0);
  EXPECT_EQ(open.reshape("a=1000000 b=1000").workspace_size(), 32'000'000'000);
  for (const char* sizes : {"a=16777216 b=16777216", "a=281474976710656 b=281474976710656"})
    EXPECT_THAT([&] { open.reshape(sizes); }, Fails(Status::invalid, "input 'x': the shape [a,b,8] has over 2^48"));
}

// The mask has sizes of its own, and the positions are cut from a table.
std::string encoder_layer(const std::string& sizes) {
  return "size " + sizes + R"(
    x = input shape=a,b,16
    mask = input shape=c,1,1,d
    table = constant shape=512,16
    w = constant shape=16,16
    positions = slice table end=b
    placed = add positions x
    p = matmul placed w
    split = reshape p shape=a,b,2,8
    q = transpose split order=0,2,1,3
    k = transpose split order=0,2,3,1
    scores = matmul q k
    masked = add mask scores
    weights = softmax masked
    mixed = matmul weights q
    back = transpose mixed order=0,2,1,3
    joined = reshape back shape=c,d,16
    projected = matmul joined w
    y = add projected placed
    output y)";
}

TEST_F(OpenSizes, LoseNoFusionWhereTwoMustBeEqual) {
  const std::string lines = encoder_layer("a=0.. b=0.. c=0.. d=0..");
  const GraphPlan open = plan_of(lines);
  EXPECT_THAT(steps_in(open),
              ElementsAre("add", "matmul: gemm m=1.. n=16 k=16 const=b", HasSubstr("attention batch=1.."),
                          "matmul+add: gemm m=1.. n=16 k=16 beta=1 const=b"));
  EXPECT_EQ(steps_in(open), steps_in(plan_of(encoder_layer("a=1.. b=1.. c=1.. d=1.."))));
  EXPECT_EQ(steps_in(open.reshape("a=2 b=9 c=2 d=9")), steps_in(plan_of(encoder_layer("a=2 b=9 c=2 d=9"))));
  expect_graph_right(context_, graph_of(lines), "", {{2, 9, 2, 9}, {0, 5, 0, 5}, {3, 0, 3, 0}, {1, 200, 1, 200}});
  EXPECT_THAT([&] { open.reshape("a=2 b=9 c=2 d=8"); }, Fails(Status::invalid, "differ"));
  EXPECT_THAT([&] { open.reshape("a=1 b=513 c=1 d=513"); }, Fails(Status::invalid, "add 'placed'"));
}

TEST_F(OpenSizes, LoseNoRewritingWhereTwoMustBeEqual) {
  EXPECT_THAT(steps_in(plan_of(R"(
    size a=0.. b=0..
    x = input shape=a,8
    z = input shape=b,8
    groups = reshape z shape=b,2,4
    normed = group_norm groups groups=2
    back = reshape normed shape=b,8
    y = relu back
    sum = add x z
    output y
    output sum)")),
              ElementsAre("group_norm+relu", "add"));
}

TEST_F(OpenSizes, SpreadAMaskOnceForAllLayers) {
  EXPECT_THAT(steps_in(plan_of(R"(
    size t=0..
    x = input shape=1,2,t,8
    mask = input shape=t,1
    first = attention x x x mask
    y = attention first x x mask
    output y)")),
              ElementsAre("copy", HasSubstr("attention"), HasSubstr("attention")));
}

TEST_F(OpenSizes, CostNothingForStartingAtZero) {
  EXPECT_THAT(steps_in(plan_of("size n=0..\nx = input shape=n,49,8\nw = constant shape=8,8\ny = matmul x w\noutput y")),
              ElementsAre("matmul: gemm m=49.. n=8 k=8 const=b"));
  EXPECT_THAT(steps_in(plan_of("size t=0..\nx = input shape=t,t\np = matmul x x\ny = relu p\noutput y")),
              ElementsAre("matmul+relu"));
  EXPECT_THAT(steps_in(plan_of(R"(
    size h=0..
    x = input shape=1,4,h,h layout=nhwc
    w = constant shape=4,4,3,3
    padded = pad x before=0,0,0,0 after=0,0,1,1
    y = conv padded w stride=2
    output y layout=nhwc)")),
              ElementsAre(HasSubstr("conv: conv c=4 k=4 in=2..x2..")));
}

TEST_F(OpenSizes, LetADecoderStartWithoutKeys) {
  const Graph graph = graph_of(R"(
    size tokens=0.. past=0.. total=0..
    q = input shape=1,2,tokens,8
    old = input shape=1,2,past,8
    mask = input shape=total
    keys = concat old q axis=2
    y = attention q keys keys mask
    z = attention q old old
    output y
    output z)");
  EXPECT_THAT(typical_sizes(graph), ElementsAre(224, 224, 448));
  expect_graph_right(context_, graph, "", {{5, 0, 5}, {1, 300, 301}, {0, 0, 0}});
}

TEST_F(OpenSizes, CanBeCounted) {
  const Graph graph = graph_of(R"(
    size past=0.. tokens=0..
    places = iota count=tokens start=past
    length = iota count=1 start=past+tokens
    y = sub length places
    output y
    output places)");
  expect_graph_right(context_, graph, "", {{0, 0}, {7, 3}, {int64_t{1} << 40, 5000}});
}

TEST_F(OpenSizes, ShareAKernelBetweenEqualSteps) {
  const std::string lines = R"(
    size n=0..
    x = input shape=n,8
    v = constant shape=8,8
    w = constant shape=8,8
    t = matmul x v
    y = matmul t w
    output y)";
  const GraphPlan plan = plan_of(lines).reshape("n=5");
  EXPECT_EQ(&plan.steps()[0].plan->kernel(), &plan.steps()[1].plan->kernel());
  expect_graph_right(context_, graph_of(lines), "", {{5}, {70'000}});
}

TEST_F(OpenSizes, AreSampledWhereProgramsRun) {
  EXPECT_THAT(samples_in("gemm m=1.. n=384 k=384"), ElementsAre("m=1", "m=8", "m=32", "m=128 pivot", "m=512"));
  EXPECT_THAT(samples_in("gemm m=197.. n=384 k=384"), ElementsAre("m=197 pivot", "m=512"));
  EXPECT_THAT(samples_in("gemm m=1.. n=100000 k=1024"), ElementsAre("m=1", "m=8", "m=32 pivot"));
  EXPECT_THAT(samples_in("conv n=1.. c=256 k=256 in=1..x1.. filter=3 pad=1"),
              ElementsAre("n=1 in=7x7", "n=1 in=14x14 pivot", "n=1 in=28x28", "n=8 in=14x14"));
  EXPECT_THAT(samples_in("attention tokens=1..x0.. features=64"),
              ElementsAre("tokens=1x128", "tokens=8x8", "tokens=32x32", "tokens=128x128 pivot", "tokens=512x512"));
}

std::string dense_layer(const std::string& rows) {
  return fmt::format("size n={}\nx = input shape=n,24\nw = constant shape=24,40\np = matmul x w\ny = relu p\noutput y",
                     rows);
}

constexpr const char* kBriefTuning = "mode=tune sampling=once max_plans=2 engines=gemm";

TEST_F(OpenSizes, TakeWhatWasTunedAtAnySize) {
  EXPECT_THAT([&] { plan_of(dense_layer("0.."), "mode=frozen"); }, Fails(Status::no_plan, "m=1.."));
  plan_of(dense_layer("50"), kBriefTuning);
  for (const char* rows : {"0..", "100.."}) {
    const GraphPlan open = plan_of(dense_layer(rows), "mode=frozen");
    EXPECT_EQ(open.reshape("n=100").steps()[0].plan->source(), Source::neighbour);
  }
  const GraphPlan same = plan_of(dense_layer("0.."), "mode=frozen").reshape("n=50");
  EXPECT_EQ(same.steps()[0].plan->source(), Source::stored);
  EXPECT_THAT([&] { plan_of(dense_layer("1..99"), "mode=frozen"); }, Fails(Status::no_plan, "m=1..99"));
}

TEST_F(OpenSizes, ServeEverySizeOnceTheyAreTuned) {
  plan_of(dense_layer("0.."), kBriefTuning);
  for (const char* rows : {"0..", "1..99", "7", "100000"})
    EXPECT_NO_THROW(plan_of(dense_layer(rows), "mode=frozen")) << rows;
}

TEST_F(OpenSizes, TakeTheChoiceOfAnAlikeProblem) {
  make_plan(context_, parse_problem("gemm m=50 n=40 k=24 b=col lda=32 alpha=3 bias=1 act=clip:-3:3 const=b"),
            plan_options(context_->options, kBriefTuning));
  EXPECT_THAT(
      [&] {
        make_plan(context_, parse_problem("gemm m=50 n=40 k=24 const=b"),
                  plan_options(context_->options, "mode=frozen"));
      },
      Fails(Status::no_plan, "mode=frozen"));
  EXPECT_THAT([&] { plan_of(dense_layer("1..99"), "mode=frozen"); }, Fails(Status::no_plan, "m=1..99"));
  for (const char* rows : {"50", "0.."}) {
    const std::string lines = dense_layer(rows);
    EXPECT_EQ(plan_of(lines, "mode=frozen").reshape("n=50").steps()[0].plan->source(), Source::neighbour);
  }
  EXPECT_THAT([&] { plan_of(dense_layer("51"), "mode=frozen"); }, Fails(Status::no_plan, "m=51"));
  const std::string wider = "x = input shape=50,24\nw = constant shape=24,41\ny = matmul x w\noutput y";
  EXPECT_THAT([&] { plan_of(wider, "mode=frozen"); }, Fails(Status::no_plan, "n=41"));
}

TEST_F(OpenSizes, AreRightInRandomGraphs) {
  int checked = 0;
  for (uint64_t seed = 0; checked < random_count(60); ++seed) {
    const Graph bounded = random_graph(seed, {.steps = 6});
    if (bounded.sizes().empty()) continue;
    std::mt19937_64 random(seed);
    std::string text = graph_text(bounded);
    SizeValues values;
    for (const NamedSize& size : bounded.sizes()) {
      const std::string line = fmt::format("size {}={}\n", size.name, size_text(size.least, size.most));
      text.replace(text.find(line), line.size(), fmt::format("size {}=0..\n", size.name));
      values.push_back(size.least + int64_t(random() % uint64_t(size.most - size.least + 1)));
    }
    try {
      bounded.require_valid(values);
      parse_graph(text);
    } catch (const Error&) {
      continue;  // An extent that must be fixed may have been so only by its bounds.
    }
    expect_graph_right(context_, parse_graph(text), "mode=heuristic", {values}, {.seed = seed});
    ++checked;
  }
}

}  // namespace
}  // namespace hone::impl
