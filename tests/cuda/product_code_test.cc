// The machine code of the kernels of problems for an H100.
#include "support/gpu_choice.h"
#include "support/machine_code.h"

namespace hone::impl {
namespace {

class ProductCode : public MachineCode {
 protected:
  // The candidate's last stage.
  void compile(const std::string& problem, const std::string& tag) {
    SCOPED_TRACE(problem);
    MachineCode::compile(gpu_choice(kH100, problem, tag, cuda::own_algorithms()).stages.back());
  }
};

TEST_F(ProductCode, ALargeBlockHasWideLoadsOneBarrierAndRoomForASecondBlock) {
  for (const auto& [problem, engine] :
       {std::pair{"gemm m=8192 n=3072 k=768", "gemm"},
        {"conv n=64 c=128 k=128 in=28x28 filter=3 pad=1 bias=1 act=relu const=b", "implicit"}}) {
    SCOPED_TRACE(problem);
    compile(problem, engine);
    EXPECT_EQ(count("FFMA"), 16 * 8 * 8) << "it is the block of 128 by 128";
    expect_all_wide("LDG.E");
    expect_all_wide("LDS");
    EXPECT_EQ(count("BAR.SYNC"), 1);
    EXPECT_LE(registers_, 128);
  }
}

TEST_F(ProductCode, BlocksWithManyBoundsDoNotSpill) {
  compile("conv dir=dgrad n=64 c=128 k=128 in=4x28x28 filter=3 pad=1 stride=2", "implicit");
  compile("conv n=63 c=512 k=500 groups=2 in=13x13 filter=5 pad=2", "implicit");
  compile("conv dir=dgrad n=64 c=256 k=256 in=14x14 filter=3 pad=1", "implicit");
}

TEST_F(ProductCode, TilesAndDotsHaveWideLoadsAlongTheSum) {
  compile("gemm m=8192 n=3072 k=768 b=col", "gemm:items=0,rows=4,width=4,vectors=1,depth=4,b=direct");
  expect_all_wide("LDG.E");
  compile("gemm m=1 n=4096 k=4096 b=col dtype=f16", "dot");
  expect_all_wide("LDG.E");
}

TEST_F(ProductCode, ADepthwiseLayerHasOnlyWideAccesses) {
  compile("conv n=64 c=144 k=144 groups=144 in=56x56 filter=3 pad=1 bias=1 act=relu6 const=b dtype=f16",
          "depthwise:strip=2,width=8,lines=2");
  expect_all_wide("LDG.E");
  expect_all_wide("STG.E");
}

TEST_F(ProductCode, TheDefaultsOfDepthwiseAndPatchesDoNotSpill) {
  for (const char* type : {"f16", "tf32"}) {
    for (const auto& [layer, engine] : {std::pair{"c=144 k=144 groups=144 in=56x56 filter=3 pad=1", "depthwise"},
                                        {"c=144 k=144 groups=144 in=56x56 filter=5 pad=2 stride=2", "depthwise"},
                                        {"c=64 k=64 in=56x56 filter=3 pad=1 beta=1", "patches"},
                                        {"c=3 k=96 in=224x224 filter=7 pad=3 stride=2", "patches"}})
      compile(fmt::format("conv n=32 {} bias=1 act=silu const=b dtype={}", layer, type), engine);
  }
}

TEST_F(ProductCode, TensorCopiesAndTransposesWholeChunksInEveryDirection) {
  for (const char* problem : {"conv dir=wgrad n=64 c=128 k=128 in=28x28 filter=3 pad=1 dtype=bf16",
                              "conv dir=dgrad n=64 c=128 k=128 in=28x28 filter=3 pad=1 bias=1 beta=1 dtype=f16"}) {
    MachineCode::compile(gpu_choice(kH100, problem, "tensor", cuda::own_algorithms()).stages.front());
    EXPECT_GT(count("LDGSTS"), 0) << problem;
    EXPECT_GT(count("LDSM.16.MT88.4"), 0) << problem;
    EXPECT_EQ(count("LDG.E"), count("LDG.E.128")) << problem;
    expect_all_wide("STG.E");
  }
}

TEST_F(ProductCode, WgmmaLeavesItsTensorsToTheCopyEngineAndHasNoBranchInItsActivation) {
  for (const char* act : {"gelu", "silu"}) {
    compile(fmt::format("gemm m=8192 n=3072 k=768 bias=1 beta=1 act={} const=b dtype=f16", act), "wgmma");
    EXPECT_GT(count("HGMMA"), 0);
    EXPECT_GT(count("UTMASTG"), 0);
    EXPECT_EQ(count("STG"), 0);
    EXPECT_LT(count("BSSY"), count("MUFU.EX2") / 4) << act;
  }
}

}  // namespace
}  // namespace hone::impl
