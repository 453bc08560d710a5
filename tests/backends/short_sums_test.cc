// The kernels for very short sums, whose lanes follow D's memory: whole products of `batch`, and the engine `upsample`.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "backends/cpu/cpu_device.h"
#include "ops/text.h"
#include "plan/filter.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/fenced_run.h"
#include "tune/search/catalogue.h"
#include "verify/verifier.h"

namespace hone::impl {
namespace {

class ShortSums : public ::testing::Test {
 protected:
  ShortSums() {
    for (const cpu::Machine& machine : every_machine(3)) devices_.push_back(cpu::make_device(machine));
  }

  // Checks the candidate that is nearest to the tag on every machine. Returns its tag on the first.
  std::string check(const std::string& text, const std::string& tag) {
    SCOPED_TRACE(text);
    const Problem problem = parse_problem(text);
    Verifier verifier(*devices_.front(), problem, nullptr);
    const FencedRun fenced(*devices_.front(), problem);
    std::string first;
    for (const auto& device : devices_) {
      for (const Engine* engine : device->engines(false).engines) {
        const std::unique_ptr<Family> family =
            engine->info().name == engine_of(tag) ? engine->family(problem) : nullptr;
        if (!family) continue;
        const Config config = family->space().nearest(tag);
        if (device == devices_.front()) first = family->space().tag(engine_of(tag), config);
        SCOPED_TRACE(device->fingerprint());
        const std::unique_ptr<Kernel> kernel = family->build(config);
        EXPECT_EQ(verifier.check_fully(*kernel, true, 0).fault, "");
        EXPECT_EQ(fenced.fault_of(*kernel), "");
      }
    }
    return first;
  }

  bool takes_whole_products(const std::string& keys) {
    return check("gemm " + keys, "batch:threads=3,kernel=whole").find("kernel=whole") != std::string::npos;
  }

  void check_upsampling(const std::string& keys) {
    EXPECT_NE(check("conv dir=dgrad " + keys, "upsample:threads=3"), "") << keys;
  }

  const bool has_generator_ = every_machine(1).front().generates_code();
  std::vector<std::unique_ptr<Device>> devices_;
};

TEST_F(ShortSums, WholeProductsOfEveryShapeAndOrder) {
  const std::array orders{"", "a=col", "b=col", "a=col b=col", "stride_a=0"};
  size_t count = 0;
  for (const int m : {1, 2, 3, 4, 5, 9}) {
    for (int n = 1; n <= 7; ++n) {
      for (const int k : {1, 3, 2 + (m + 2 * n) % 15}) {
        ++count;
        const std::string keys =
            fmt::format("batch={} m={} n={} k={} {}", 2 + count * 37 % 90, m, n, k, orders[count % orders.size()]);
        EXPECT_EQ(takes_whole_products(keys), has_generator_) << keys;
      }
    }
  }
}

// A step writes garbage beyond its products, which must reach neither C nor another task's part of D.
TEST_F(ShortSums, WholeProductsWithEveryKindOfEpilogue) {
  for (const char* shape :
       {"batch=700 m=3 n=3 k=3", "batch=1500 m=3 n=1 k=2", "batch=203 m=5 n=5 k=4", "batch=61 m=20 n=3 k=2"}) {
    for (const char* keys :
         {"bias=1 scale=1 act=gelu const=b", "beta=0.5 bias=1 act=relu", "dtype=f16 bias=1", "dtype=bf16 beta=1",
          "dtype=u8:s8 out=s32", "dtype=u8:s8 out=s8 alpha=0.004 bias=1", "dtype=u8:s8 out=u8 alpha=0.004 beta=1"})
      EXPECT_EQ(takes_whole_products(fmt::format("{} {}", shape, keys)), has_generator_) << shape << ' ' << keys;
  }
}

TEST_F(ShortSums, WholeProductsLeaveGapsAndSideOutputsToRowTiles) {
  for (const char* keys :
       {"lda=4", "ldb=4", "ldd=4", "stride_a=10", "stride_b=10", "stride_d=10", "reduce=1", "dtype=f64"})
    EXPECT_FALSE(takes_whole_products(fmt::format("batch=50 m=3 n=3 k=3 {}", keys))) << keys;
}

TEST_F(ShortSums, UpsamplingMeetsEveryPeriodAndLengthOfALine) {
  for (int c = 1; c <= 35; ++c) {
    const int stride = 2 + (c + 1) % 4, overlap = 1 + c % 5 % 4;
    check_upsampling(fmt::format("c={0} k={0} groups={0} in=5x{1} filter=4x{2} stride=2x{3} pad=1x{4} bias=1", c,
                                 20 + c * 13 % 70, stride * overlap, stride, c % 7));
  }
}

TEST_F(ShortSums, UpsamplingInEveryGeometryAndWithEveryKindOfEpilogue) {
  for (const char* keys :
       {"c=2 k=2 in=40x300 filter=16 stride=8 pad=4 bias=1 const=b",
        "c=21 k=21 groups=21 in=9x700 filter=4 stride=2 pad=1 alpha=0.5 bias=1 act=relu6 flip=1",
        "n=2 c=6 k=6 groups=3 in=11x50 filter=5x6 stride=3 pad=2x-7 pad_end=1x9 beta=1 scale=1 act=silu",
        "c=20 k=60 groups=20 in=7x33 filter=2x12 stride=3x6 bias=1 reduce=1 lda=63",
        "c=3 k=2 in=5x6x40 filter=3x4x10 stride=2x2x5 dilation=2x3x1 pad=2 flip=1 ldd=5 bias=1 pre_act=1",
        "n=3 c=1 k=1 in=9000 filter=10 stride=5 pad=1 const=b", "c=5 k=5 groups=5 in=3x3 filter=16 stride=8 pad=7",
        "c=3 k=3 groups=3 in=20x90 filter=8 stride=4 pad=2 dtype=bf16 bias=1",
        "c=3 k=2 in=20x90 filter=6 stride=6 dtype=u8:s8 out=f32 bias=1 const=b"})
    check_upsampling(keys);
}

TEST_F(ShortSums, UpsamplingTakesStridesThatExceedTheImage) {
  check_upsampling("c=2 k=2 in=1x1x8 filter=1x1x2 stride=4294967296x4294967296x2");
}

// A range reserves the workspace of a few of its sizes, which must be enough for those between.
TEST_F(ShortSums, TheWorkspaceOfUpsamplingIsBoundedAndNeverFallsAsALineGrows) {
  const Engine* const engine = permitted_engines(host(), context_options("engines=upsample")).front();
  size_t before = 0;
  for (int width = 16; width <= 2048; width += 40) {
    const auto family = engine->family(
        parse_problem(fmt::format("conv dir=dgrad c=150 k=150 groups=150 in=64x{} filter=16 stride=8 pad=4", width)));
    const size_t bytes = family->build(family->space().nearest("upsample:threads=2"))->workspace_size();
    EXPECT_GE(bytes, before) << width;
    before = bytes;
  }
  EXPECT_EQ(engine->family(parse_problem("conv dir=dgrad c=512 k=1024 groups=512 in=64x124 filter=31x2 stride=1x2")),
            nullptr);
}

}  // namespace
}  // namespace hone::impl
