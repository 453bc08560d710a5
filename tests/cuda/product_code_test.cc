// The machine code of the portable products for an H100.
#include <regex>

#include "backends/cuda/compiler.h"
#include "backends/cuda/own_engines.h"
#include "backends/gpu/gpu_device.h"
#include "base/files.h"
#include "support/expect.h"
#include "support/gpu_choice.h"

namespace hone::impl {
namespace {

class ProductCode : public ::testing::Test {
 protected:
  // Also checks that it does not spill.
  void compile(const std::string& problem, const std::string& tag) {
    const gpu::Stage stage =
        gpu_choice({.units = 132, .local_bytes = 48 << 10, .capability = 90}, problem, tag).stages.at(0);
    std::vector<std::string> options = cuda::kCompilerOptions;
    options.insert(options.end(), {"--ptxas-options=-v", "--no-cache"});
    const auto output =
        compiler_.compile(gpu::source_of(stage, cuda::header_for(stage)), gpu::kernel_name(stage.kind), 90, options);
    EXPECT_THAT(output.log, ::testing::HasSubstr(" 0 bytes spill stores")) << problem;
    std::smatch used;
    ASSERT_TRUE(std::regex_search(output.log, used, std::regex("Used ([0-9]+) registers")));
    registers_ = std::stoi(used[1]);
    const TemporaryFolder folder;
    write_file(folder / "cubin", output.cubin);
    ASSERT_EQ(
        std::system(fmt::format("'{}' -sass '{}' >'{}'", HONE_CUOBJDUMP, folder / "cubin", folder / "sass").c_str()),
        0);
    code_ = bytes_in(folder / "sass");
  }

  int count(const std::string& instruction) const {
    int found = 0;
    for (size_t at = 0; (at = code_.find(' ' + instruction, at + 1)) != std::string::npos;) ++found;
    return found;
  }

  void expect_all_wide(const std::string& instruction) const {
    EXPECT_GT(count(instruction), 0) << instruction;
    EXPECT_EQ(count(instruction + ".128"), count(instruction)) << instruction;
  }

  const cuda::Compiler compiler_{""};
  int registers_ = 0;
  std::string code_;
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

TEST_F(ProductCode, ABlockWithManyBoundsGetsTheRegistersThatItNeeds) {
  compile("conv dir=dgrad n=64 c=128 k=128 in=4x28x28 filter=3 pad=1 stride=2", "implicit");
}

TEST_F(ProductCode, TilesAndDotsHaveWideLoadsAlongTheSum) {
  compile("gemm m=8192 n=3072 k=768 b=col", "gemm:items=0,rows=4,width=4,vectors=1,depth=4,b=direct");
  expect_all_wide("LDG.E");
  compile("gemm m=1 n=4096 k=4096 b=col dtype=f16", "dot");
  expect_all_wide("LDG.E");
}

}  // namespace
}  // namespace hone::impl
