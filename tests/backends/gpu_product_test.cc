// What the products of the GPU engines choose for devices that are not here.
#include "support/expect.h"
#include "support/gpu_choice.h"

namespace hone::impl {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr gpu::Traits kMali{.units = 10, .native_width = 4, .fast_local = false, .halves = true};

TEST(GpuProduct, UsesLocalMemoryOnlyWhereItIsFaster) {
  gpu::Traits with_local = kMali;
  with_local.fast_local = true;
  for (const auto& [problem, engine] : {std::pair{"gemm m=1024 n=1024 k=1024", "gemm"},
                                        {"conv c=64 k=64 in=56x56 filter=3 pad=1 const=b", "implicit"},
                                        {"conv c=512 k=512 in=7x7 filter=3 pad=1 const=b", "implicit"},
                                        {"conv c=1024 k=256 in=14x14 const=b dtype=f16", "implicit"}}) {
    EXPECT_THAT(gpu_choice(kMali, problem, engine).tag, HasSubstr("items=0")) << problem;
    EXPECT_THAT(gpu_choice(with_local, problem, engine).tag, Not(HasSubstr("items=0"))) << problem;
  }
}

TEST(GpuProduct, SumsInHalvesOnlyWhereThatIsPermittedAndSafe) {
  const std::string product = "gemm m=1024 n=1024 dtype=f16 ";
  EXPECT_THAT(gpu_choice(kMali, product + "k=1024 acc=f16", "gemm").tag, HasSubstr("sums=f16"));
  for (const char* more : {"k=1024", "k=1025 acc=f16"})
    EXPECT_THAT(gpu_choice(kMali, product + more, "gemm").tag, Not(HasSubstr("sums"))) << more;
  EXPECT_THAT(gpu_choice({}, product + "k=1024 acc=f16", "gemm").tag, Not(HasSubstr("sums")));
  EXPECT_THAT(gpu_choice(kMali, "gemm m=1024 n=1024 k=64 acc=f16", "gemm").tag, Not(HasSubstr("sums")));
  EXPECT_THAT(gpu_choice(kMali, "conv c=64 k=64 in=56x56 filter=3 dtype=f16 acc=f16", "winograd").tag,
              Not(HasSubstr("sums")));
}

TEST(GpuProduct, ABlockWithRoomForOnlyOneBufferIsStillACandidate) {
  const auto macros = [](int64_t local_bytes) {
    return gpu_choice({.local_bytes = local_bytes}, "gemm m=512 n=512 k=64",
                      "gemm:items=256,rows=8,width=4,vectors=2,depth=16,b=direct")
        .stages.at(0)
        .macros;
  };
  EXPECT_THAT(macros(48 << 10), HasSubstr("BUFFERS 2"));
  EXPECT_THAT(macros(32 << 10), HasSubstr("BUFFERS 1"));
}

}  // namespace
}  // namespace hone::impl
