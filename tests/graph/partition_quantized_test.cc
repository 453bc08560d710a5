// What the partitioner makes of quantised graphs. The property test shows that its results are right.
#include <gmock/gmock.h>

#include "ops/graph/text.h"
#include "ops/text.h"
#include "partition/partition.h"
#include "plan/graph/graph_plan.h"

namespace hone::impl {
namespace {

// The operations of each step, and then the text of each problem.
std::vector<std::string> quantized_steps_of(const std::string& lines, const PartitionRules& rules = {}) {
  std::vector<std::string> steps;
  for (const ScheduledStep& step : partition(parse_graph("graph\n" + lines), rules).steps) {
    steps.push_back(step.label.operations);
    if (step.is_problem()) steps.back() += ": " + canonical_text(ranged_problem(step).value());
  }
  return steps;
}

const std::string kQuantizedBlock = R"(
  x = input shape=1,8,6,6 layout=nhwc
  w = constant shape=8,8,1,1 dtype=s8
  each = constant shape=8,1,1,1
  none = literal value=0 dtype=s8
  step = literal value=0.5
  wide = literal value=2
  q = quantize x step zero
  a = dequantize q step zero
  b = dequantize w each none
  c = conv a b
  inner = quantize c wide zero
  real = dequantize inner wide zero
  skip = dequantize q step zero
  sum = add real skip
  outer = quantize sum step zero
  again = dequantize outer step zero
  pooled = max_pool again filter=2
  last = quantize pooled step zero
  y = dequantize last step zero
  output y layout=nhwc
)";

TEST(QuantizedPartition, KeepsAResidualBlockInBytesOfEitherType) {
  for (const std::string zero : {"zero = literal value=131 dtype=u8", "zero = literal value=3 dtype=s8"}) {
    EXPECT_THAT(quantized_steps_of(kQuantizedBlock + zero),
                ::testing::ElementsAre(
                    "quantize",
                    "integer_conv+cast+mul+quantize+dequantize+add+quantize: conv c=8 k=8 in=6x6 dtype=u8:s8 out=u8 "
                    "zero_d=131 zero_inner=131 zero_c=131 alpha=4 beta=1 bias=1 scale=1 const=b",
                    "max_pool", "dequantize"));
  }
}

TEST(QuantizedPartition, ADeviceWithoutSuchKernelsComputesInReals) {
  EXPECT_THAT(quantized_steps_of(kQuantizedBlock + "zero = literal value=0 dtype=u8", {.keeps_quantized = false}),
              ::testing::Contains("conv: conv c=8 k=8 in=6x6 const=b"));
}

TEST(QuantizedPlans, HoldWeightsOnceAndFoldTheirSumsAgain) {
  constexpr size_t kSize = 256;
  const auto context = std::make_shared<Context>("db=none threads=1 mode=heuristic");
  GraphPlan plan(context, parse_graph(R"(graph
    x = input shape=1,256 dtype=u8 uid=1
    w = constant shape=256,256 dtype=s8 uid=2
    each = constant shape=256 uid=3
    zero = literal value=100 dtype=u8
    sums = integer_matmul x w zero
    real = cast sums dtype=f32
    y = mul real each
    output y uid=4)"),
                 context->options);
  std::vector<uint8_t> x(kSize, 101);
  std::vector<float> y(kSize);
  const Buffer workspace(*plan.context().device, plan.workspace_size());
  const auto result_with = [&](int64_t id, auto value) {
    plan.set_constant(id, std::vector(kSize * kSize, value).data());
    plan.execute(std::vector<hone_binding>{{1, x.data(), 0}, {4, y.data(), 0}}, workspace.data());
    return y.back();
  };
  plan.set_constant(3, std::vector(kSize, 0.5F).data());
  EXPECT_EQ(result_with(2, int8_t{2}), 256);
  EXPECT_EQ(result_with(3, 2.0F), 1024);
  EXPECT_EQ(result_with(2, int8_t{-1}), -512);
  const Plan& product = *plan.steps().back().plan;
  EXPECT_LT(plan.constant_size(), product.constant_size() + kSize * kSize / 4);
}

}  // namespace
}  // namespace hone::impl
