// The machine code of a graph's primitives for an H100.
#include "backends/cuda/compiler.h"
#include "backends/cuda/own_engines.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/primitives/primitive_recipe.h"
#include "base/fail.h"
#include "base/files.h"
#include "ops/graph/text.h"
#include "partition/partition.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

class PrimitiveCode : public ::testing::Test {
 protected:
  // The graph is one step with one stage. It must not spill, and every global access must have 128 bits.
  void expect_wide(const std::string& lines) {
    SCOPED_TRACE(lines);
    const Schedule schedule = partition(parse_graph("graph\n" + lines), {.alignment = gpu::kDefaultAlignment});
    ASSERT_EQ(schedule.steps.size(), 1);
    const gpu::PrimitiveRecipe recipe(primitive_at(schedule.steps[0], {}, gpu::kDefaultAlignment), {.units = 132}, 256);
    ASSERT_EQ(recipe.stages.size(), 1);
    const gpu::Stage& stage = recipe.stages[0];
    std::vector<std::string> options = cuda::kCompilerOptions;
    options.insert(options.end(), {"--ptxas-options=-v", "--no-cache"});
    const auto output =
        compiler_.compile(gpu::source_of(stage, cuda::header_for(stage)), gpu::kernel_name(stage.kind), 90, options);
    EXPECT_THAT(output.log, ::testing::HasSubstr(" 0 bytes stack frame, 0 bytes spill stores"));
    const TemporaryFolder folder;
    write_file(folder / "cubin", output.cubin);
    const std::string command = fmt::format("'{}' -sass '{}' >'{}'", HONE_CUOBJDUMP, folder / "cubin", folder / "sass");
    ASSERT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor): the paths are our own.
    code_ = bytes_in(folder / "sass");
    for (const std::string access : {"LDG.E", "STG.E"}) {
      EXPECT_GT(count(access), 0) << access;
      EXPECT_EQ(count(access + ".128"), count(access)) << access;
    }
  }

  int count(const std::string& instruction) const {
    int found = 0;
    for (size_t at = 0; (at = code_.find(' ' + instruction, at + 1)) != std::string::npos;) ++found;
    return found;
  }

  const cuda::Compiler compiler_{""};
  std::string code_;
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
