// The OpenCL kernels as machine code for an AMD GPU, from Debian's clang-22 and libclc-22.
#include <regex>

#include "backends/gpu/gpu_device.h"
#include "backends/gpu/primitives/primitive_recipe.h"
#include "base/files.h"
#include "graph/gpu_primitive_cases.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/gpu_choice.h"

namespace hone::impl {
namespace {

using ::testing::HasSubstr;

// A Radeon RX 6800.
constexpr gpu::Traits kRadeon{.units = 30, .local_bytes = 64 << 10, .halves = true};

class AmdGpu : public ::testing::Test {
 protected:
  // Returns the assembly of the stages, and checks that none spills or has an array in memory.
  std::string compile(const std::vector<gpu::Stage>& stages) const {
    std::string all;
    for (const gpu::Stage& stage : stages) {
      write_file(folder_ / "kernel.cl", gpu::source_of(stage, gpu::kernel_source("portable.cl")));
      const std::string command = fmt::format(
          "clang-22 -cl-std=CL1.2 -w -O3 -S --target=amdgcn-amd-amdhsa -mcpu=gfx1030 -nogpulib -Xclang "
          "-mlink-builtin-bitcode -Xclang /usr/lib/clc/amdgcn-amd-amdhsa.bc '{}' -o '{}'",
          folder_ / "kernel.cl", folder_ / "kernel.s");
      // NOLINTNEXTLINE(bugprone-command-processor): the paths are the test's own.
      EXPECT_EQ(std::system(command.c_str()), 0) << stage.kind;
      const std::string code = bytes_in(folder_ / "kernel.s");
      const auto number = [&](const std::string& name) {
        const size_t at = code.rfind(name);
        return at == std::string::npos ? -1 : std::stoi(code.substr(at + name.size()));
      };
      EXPECT_EQ(number(".vgpr_spill_count:"), 0) << stage.kind;
      EXPECT_EQ(number(".private_segment_fixed_size:"), 0) << stage.kind;
      EXPECT_EQ(code.find("s_swappc"), std::string::npos) << stage.kind << " calls a function";
      all += code;
    }
    return all;
  }

  std::string compile(const std::string& problem, const std::string& tag) const {
    const GpuChoice choice = gpu_choice(kRadeon, problem, tag);
    SCOPED_TRACE(choice.tag + " for " + problem);
    return compile(choice.stages);
  }

  const TemporaryFolder folder_;
};

TEST_F(AmdGpu, TheDefaultChoicesDoNotSpill) {
  const std::vector<std::array<const char*, 2>> usual{
      {"conv n=64 c=64 k=64 in=56x56 filter=3 pad=1 bias=1 act=relu const=b", "winograd"},
      {"conv n=8 c=144 k=144 groups=144 in=56x56 filter=3 pad=1 act=relu6 const=b dtype=f16", "depthwise"},
      {"gemm m=1 n=4096 k=4096 b=col dtype=bf16", "dot"}};
  const std::vector<std::array<const char*, 2>> further{
      {"conv n=64 c=64 k=64 in=56x56 filter=3 pad=1 bias=1 act=relu const=b dtype=f16", "implicit"},
      {"conv n=64 c=3 k=64 in=224x224 filter=7 stride=2 pad=3 bias=1 act=relu const=b", "implicit"},
      {"conv n=64 c=3 k=64 in=224x224 filter=7 stride=2 pad=3 bias=1 act=relu const=b", "im2col"},
      {"conv c=2048 k=512 in=7x7 bias=1 beta=1 const=b reduce=1", "implicit"},
      {"conv dir=dgrad n=64 c=128 k=128 in=28x28 filter=3 pad=1 stride=2 layout=nchw", "implicit"},
      {"conv dir=wgrad n=64 c=128 k=128 in=28x28 filter=3 pad=1 dtype=bf16", "implicit"},
      {"gemm m=8192 n=3072 k=768 bias=1 act=silu const=b dtype=bf16", "gemm"},
      {"gemm m=4096 n=4096 k=4096 dtype=u8:s8 out=s8 zero_a=3 out_scale=0.01", "gemm"},
      {"gemm m=4096 n=4096 k=4096 dtype=f64", "gemm"}};
  for (const auto& [problem, engine] : usual) compile(problem, engine);
  for (const auto& [problem, engine] : std::span(further).first(random_count(1) > 1 ? further.size() : 1))
    compile(problem, engine);
}

TEST_F(AmdGpu, AccessesAreWideAndHalvesGoInPairs) {
  const std::string product = "gemm m=4096 n=4096 k=512 dtype=f16 acc=f16 out=f32";
  const std::string code = compile(product, "gemm:items=64,rows=2,width=4,vectors=1,depth=8,b=direct,sums=f16");
  EXPECT_THAT(code, HasSubstr("v_pk_fma_f16"));
  EXPECT_THAT(code, HasSubstr("global_load_dwordx4"));
  EXPECT_THAT(code, HasSubstr("global_store_dwordx4"));
  EXPECT_FALSE(std::regex_search(code, std::regex("global_(load|store)_(?!dwordx4)")));
}

TEST_F(AmdGpu, ThePrimitivesDoNotSpill) {
  for (const auto& cases : {gpu_function_cases(), gpu_map_cases(1), gpu_reduce_cases(), gpu_normalize_cases(),
                            gpu_image_cases(), gpu_vector_cases()}) {
    // The first and the last take every kernel.
    for (const GpuCase& each : random_count(1) > 1 ? cases : std::vector{cases.front(), cases.back()}) {
      SCOPED_TRACE(each.name);
      compile(gpu::PrimitiveRecipe(each.primitive, {.units = 1}, 256).stages);
    }
  }
}

}  // namespace
}  // namespace hone::impl
