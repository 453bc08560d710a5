// The machine code of a graph's primitives for an H100.
#include "support/machine_code.h"

#include "backends/gpu/primitives/primitive_recipe.h"
#include "ops/graph/text.h"
#include "partition/partition.h"

namespace hone::impl {
namespace {

class PrimitiveCode : public MachineCode {
 protected:
  // The graph is one step with one stage. It must not spill, and every global access must have 128 bits.
  void expect_wide(const std::string& lines) {
    SCOPED_TRACE(lines);
    const Schedule schedule = partition(parse_graph("graph\n" + lines), {.alignment = gpu::kDefaultAlignment});
    ASSERT_EQ(schedule.steps.size(), 1);
    const gpu::PrimitiveRecipe recipe(primitive_at(schedule.steps[0], {}, gpu::kDefaultAlignment), {.units = 132}, 256);
    ASSERT_EQ(recipe.stages.size(), 1);
    compile(recipe.stages[0]);
    expect_all_wide("LDG.E");
    expect_all_wide("STG.E");
  }
};

TEST_F(PrimitiveCode, MapsHaveWideAccesses) {
  expect_wide(R"(x = input shape=64,256,56,56 dtype=f16 layout=nhwc
                 bias = input shape=256,1,1 dtype=f16
                 sum = add x bias
                 y = relu sum
                 output y layout=nhwc)");
  expect_wide("x = input shape=4096,96 dtype=u8\n y = slice x axis=1 begin=16 end=80\n output y");
}

TEST_F(PrimitiveCode, ALayerNormReadsItsRowOnce) {
  expect_wide(R"(x = input shape=8192,768 dtype=f16
                 scale = input shape=768 dtype=f16
                 y = layer_norm x scale scale
                 output y)");
  EXPECT_LE(count("LDG.E"), 3 * count("STG.E"));
}

TEST_F(PrimitiveCode, ASoftmaxReadsItsRowOnceAndTakesEachExponentialOnce) {
  expect_wide("x = input shape=8192,512 dtype=bf16\n y = softmax x\n output y");
  EXPECT_EQ(count("LDG.E"), count("STG.E"));
  EXPECT_EQ(count("MUFU.EX2"), 8 * count("STG.E"));
}

TEST_F(PrimitiveCode, PoolsHaveWideAccessesAcrossTheChannels) {
  const std::string image = "x = input shape=64,64,56,56 dtype=f16 layout=nhwc\n output y layout=nhwc\n";
  expect_wide(image + "y = max_pool x filter=3 stride=2 pad=1");
  EXPECT_EQ(count("MUFU"), 0) << "minus infinity is a constant, and no quotient";
  expect_wide(image + "y = global_average_pool x");
}

}  // namespace
}  // namespace hone::impl
