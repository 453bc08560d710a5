// What a graph's plan holds and promises: its constants, its workspace and its sizes.
#include "plan/graph/graph_plan.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/fail.h"
#include "ops/graph/text.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

class GraphPlans : public ::testing::Test {
 protected:
  GraphPlan plan_of(const std::string& lines, const std::string& options = "") const {
    return {context_, parse_graph("graph\n" + lines), plan_options(context_->options, options)};
  }

  // The input has the uid 1 and the output the uid 99.
  std::vector<float> output_of(const GraphPlan& plan, std::vector<float> input, size_t outputs) const {
    std::vector<float> output(outputs);
    const Buffer workspace(*context_->device, plan.workspace_size());
    plan.execute(std::vector<hone_binding>{{1, input.data(), 0}, {99, output.data(), 0}}, workspace.data());
    return output;
  }

  const std::shared_ptr<Context> context_ = std::make_shared<Context>("db=none threads=2");
};

TEST_F(GraphPlans, HoldWeightsOnceHoweverOftenTheyAreUsed) {
  GraphPlan plan = plan_of(R"(
    x = input shape=1,64,4,4 layout=nhwc
    w = constant shape=64,64,1,3
    a = conv x w pad=0,1
    y = conv a w pad=0,1
    output y uid=99)",
                           "deny=winograd");
  const std::vector<float> weights(size_t{64} * 64 * 3, 1.0F / 64);
  plan.set_constant(2, weights.data());
  EXPECT_LT(plan.constant_size(), weights.size() * sizeof(float) * 3 / 2);
  const std::vector<float> y = output_of(plan, std::vector<float>(1024, 1), 1024);
  EXPECT_THAT(std::vector(y.begin(), y.begin() + 4), ::testing::ElementsAre(5, 8, 8, 5));
}

TEST_F(GraphPlans, FoldAgainWhenOneOfSeveralConstantsIsSetAgain) {
  GraphPlan plan = plan_of(R"(
    x = input shape=1,2
    w = constant shape=2,2
    factor = constant shape=1
    unused = constant shape=3
    scaled = mul w factor
    y = matmul x scaled
    output y uid=99)");
  plan.set_constant(2, std::vector<float>(4, 1).data());
  EXPECT_THAT([&] { output_of(plan, {1, 2}, 2); }, Fails(Status::invalid, "'factor' (uid 3) was never set"));
  for (const float factor : {2.0F, 5.0F}) {
    plan.set_constant(3, &factor);
    EXPECT_THAT(output_of(plan, {1, 2}, 2), Each(3 * factor));
  }
}

TEST_F(GraphPlans, CountAConstantAsUnsetIfFoldingItFails) {
  GraphPlan plan = plan_of(R"(
    x = input shape=1
    index = constant shape=1 dtype=s64
    table = literal value=10,20 shape=2
    found = gather table index
    y = add x found
    output y uid=99)");
  const int64_t good = 1, bad = 2;
  plan.set_constant(2, &good);
  EXPECT_THAT(output_of(plan, {1}, 1), Each(21));
  EXPECT_THAT([&] { plan.set_constant(2, &bad); }, Fails(Status::invalid, "gather 'found'"));
  EXPECT_THAT([&] { output_of(plan, {1}, 1); }, Fails(Status::invalid, "never set"));
}

const std::string kSquareOfRows = R"(
  size rows=0..300
  x = input shape=rows,8
  t = transpose x
  products = matmul x t
  weights = softmax products
  mixed = matmul weights x
  y = reduce_sum mixed axes=0
  output y uid=99)";

TEST_F(GraphPlans, KeepEverySizeWithinTheWorkspaceOfTheRange) {
  for (const char* options : {"fuse=1", "fuse=0"}) {
    const GraphPlan ranged = plan_of(kSquareOfRows, options);
    for (int64_t rows = 0; rows <= 300; rows += 1 + rows / 4) {
      const GraphPlan plan = ranged.reshape(SizeValues{rows});
      EXPECT_LE(plan.workspace_size(), ranged.workspace_size());
      EXPECT_THAT(output_of(plan, std::vector<float>(rows * 8, 0.5F), 8),
                  Each(::testing::FloatNear(float(rows) / 2, 1e-3F)));
    }
  }
}

TEST_F(GraphPlans, GiveZerosForAProductWithoutTerms) {
  const GraphPlan ranged = plan_of(R"(
    size past=0..8
    x = input shape=2,past
    t = transpose x
    products = matmul x t
    y = sigmoid products
    output y uid=99)");
  EXPECT_THAT(output_of(ranged.reshape("past=0"), {}, 4), Each(0.5F));
  EXPECT_THAT(output_of(ranged.reshape("past=3"), std::vector<float>(6, 9), 4), Each(1));
}

TEST_F(GraphPlans, TakeSizesThatAreEqualOnlyAtRunTimeOrHaveLooseBounds) {
  const GraphPlan product = plan_of(R"(
    size p=1..4
    size q=1..8
    x = input shape=2,4
    a = slice x axis=1 end=p
    one = literal value=1
    b = broadcast one shape=q,1
    y = matmul a b
    output y uid=99)");
  EXPECT_THAT(output_of(product.reshape("p=3 q=3"), std::vector<float>(8, 1), 2), Each(3));
  const GraphPlan attention =
      plan_of("size h=1..4\nsize t=1..16\nx = input shape=2,h,t,8\ny = attention x x x\noutput y uid=99");
  EXPECT_THAT(output_of(attention.reshape("h=3 t=2"), std::vector<float>(96, 1), 96), Each(1));
  const GraphPlan no_keys =
      plan_of("x = input shape=1,2,3,8\nk = slice x axis=2 end=0\ny = attention x k k\noutput y uid=99");
  EXPECT_THAT(output_of(no_keys, std::vector<float>(48, 1), 48), Each(0));
  std::string cropped = "size n=1..100\nt0 = input shape=n\noutput t30 uid=99\n";
  for (int i = 0; i < 30; ++i) cropped += fmt::format("t{} = slice t{} begin=1\n", i + 1, i);
  EXPECT_THAT(output_of(plan_of(cropped).reshape("n=32"), std::vector<float>(32, 7), 2), Each(7));
}

TEST_F(GraphPlans, FoldNoFactorThatWouldChangeAnExtremeResult) {
  const std::string product =
      "x = input shape=1,1\nw = literal value=1e-20 shape=1,1\ns = matmul x w\noutput y uid=99\n";
  EXPECT_THAT(output_of(plan_of(product + "z = literal value=0\nb = add s z\ny = div b z"), {1}, 1), Each(INFINITY));
  EXPECT_THAT(output_of(plan_of(product + "a = mul s x\nz = literal value=1e30\ny = mul a z"), {1e12F}, 1),
              Each(::testing::FloatEq(1e34F)));
  EXPECT_THAT(output_of(plan_of(product + "y = clip:0:1e300 s"), {-1}, 1), Each(0));
}

TEST_F(GraphPlans, GiveARemainderOfZeroTheSignOfTheDivisor) {
  const std::string lines =
      "x = input shape=2\np = literal value=-4\nrest = mod p x\ny = reciprocal rest\noutput y uid=99";
  EXPECT_THAT(output_of(plan_of(lines), {2, -2}, 2), ::testing::ElementsAre(INFINITY, -INFINITY));
}

TEST_F(GraphPlans, LetANearTieGoToThePlanThatKeepsTheWorkspaceSmall) {
  const std::string lines =
      "x = input shape=1,128,56,56 layout=nhwc\nw = constant shape=128,128,3,3\ny = conv x w pad=1\noutput y "
      "layout=nhwc";
  const GraphPlan greedy = plan_of(lines, "engines=winograd"),
                  lean = plan_of(lines, "engines=implicit max_workspace=100000");
  ASSERT_GT(greedy.workspace_size(), 256 << 10);
  const auto measured = [&](const GraphPlan& plan, double seconds) {
    Measurement result = plan.steps()[0].plan->measurement();
    result.seconds = seconds;
    result.outcome = Outcome::ok;
    for (const Engine* engine : context_->device->engines(false).engines) {
      if (engine->info().name == engine_of(result.tag)) result.version = engine->info().version;
    }
    return result;
  };
  const StoreKey key = store_key(lean.steps()[0].plan->problem(), *context_->device, context_->options);
  for (const auto& [seconds, chosen] : {std::pair(1.005, &lean), std::pair(1.05, &greedy)}) {
    const Record record{{measured(greedy, 1), measured(lean, seconds)}, {}};
    context_->store.update(key, [&](const Record&) { return Record(record); });
    EXPECT_EQ(plan_of(lines, "mode=frozen").workspace_size(), chosen->workspace_size());
  }
}

TEST_F(GraphPlans, HeedMaxWorkspace) {
  const std::string lines = "x = input shape=1,32,32,32\nw = constant shape=32,32,3,3\ny = conv x w pad=1\noutput y";
  const size_t tensors = plan_of(lines).live_bytes();
  EXPECT_EQ(tensors, 2 * 32 * 32 * 32 * 4);
  EXPECT_LE(plan_of(lines, "max_workspace=" + std::to_string(tensors + 40'000)).workspace_size(), tensors + 40'000);
  EXPECT_THAT([&] { plan_of(lines, "max_workspace=1000"); }, Fails(Status::no_plan, "virtual tensors alone"));
}

TEST_F(GraphPlans, FlushSubnormalNumbersInProductsUnlessToldToKeepThem) {
  const std::string lines = "x = input shape=1,1\nw = literal value=1 shape=1,1\ny = matmul x w\noutput y uid=99";
  EXPECT_THAT(plan_of(lines).steps()[0].plan->description(), HasSubstr("denormals=flush"));
  EXPECT_THAT(output_of(plan_of(lines, "denormals=keep"), {1e-40F}, 1), Each(1e-40F));
  EXPECT_THAT(output_of(plan_of("x = input shape=1\ny = log x\noutput y uid=99"), {1e-40F}, 1),
              Each(::testing::FloatNear(-92.1F, 0.1F)));
}

TEST_F(GraphPlans, NameTheOperationThatCannotBePlanned) {
  const std::string lines = "x = input shape=4,4\ny = matmul x x\noutput y";
  EXPECT_THAT([&] { plan_of(lines, "engines=depthwise"); }, Fails(Status::unsupported, "matmul 'y'"));
  EXPECT_THAT([&] { plan_of(lines, "mode=frozen"); }, Fails(Status::no_plan, "matmul 'y'"));
  EXPECT_THAT([&] { plan_of(lines, "tag=gemm"); }, Fails(Status::invalid, "a graph has many"));
}

}  // namespace
}  // namespace hone::impl
