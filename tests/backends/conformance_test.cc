#include "support/conformance.h"

#include <fmt/format.h>

#include "ops/text.h"
#include "support/expect.h"
#include "tune/search/catalogue.h"

namespace hone::impl {
namespace {

TEST(Conformance, RandomProblemsInF32) { Conformance(every_machine(1)).check_random(1, 400, false); }

TEST(Conformance, RandomProblemsInEveryTypeAndLayout) { Conformance(every_machine(1)).check_random(2, 400, true); }

// A short run of random problems may never meet an engine for one kind of layer.
TEST(Conformance, EveryEngine) {
  Conformance conformance(every_machine(1));
  for (const char* text : {"gemm m=40 n=37 k=50", "gemm m=70 n=2 k=45 a=col", "gemm batch=30 m=3 n=5 k=4",
                           "conv c=32 k=16 in=9x9 filter=3 pad=1", "conv c=32 k=8 in=6x6 filter=3 dtype=u8:s8",
                           "conv c=24 k=24 groups=24 in=9x9 filter=3", "conv dir=wgrad c=3 k=20 in=12x12 filter=3",
                           "conv dir=dgrad c=2 k=2 in=16x24 filter=8 stride=4 pad=2", "attention tokens=9 features=8",
                           "gemm m=3 n=20 k=64 group=32 dtype=f32:u4"})
    conformance.check(parse_problem(text));
  conformance.expect_every_engine_checked();
}

TEST(Conformance, EveryEdgeOfATile) {
  Conformance conformance(every_machine(1));
  for (int m = 1; m <= 17; ++m) {
    for (int n = m % 3 + 1; n <= 67; n += 3) {
      conformance.check(
          parse_problem(fmt::format("gemm m={} n={} k={} bias=1 beta=1 act=relu", m, n, (m + n) % 9 + 1)));
    }
  }
}

TEST(Conformance, EveryEdgeOfAWindow) {
  Conformance conformance(every_machine(1));
  for (int width = 1; width <= 18; ++width) {
    for (const char* kind : {"c=17 k=19 filter=3 pad=1", "c=19 k=19 groups=19 filter=3 pad=1 stride=2",
                             "c=32 k=32 groups=32 filter=3 pad=1", "c=16 k=16 groups=16 filter=7 pad=3",
                             "c=3 k=16 filter=5 pad=2 stride=2", "dir=wgrad c=16 k=18 filter=3 pad=1",
                             "c=36 k=36 groups=9 filter=3 pad=1 stride=2", "c=3 k=20 filter=2 pad_end=1"}) {
      conformance.check(parse_problem(fmt::format("conv in={}x{} {}", 19 - width, width, kind)));
    }
  }
}

TEST(Conformance, AnAxisOfOneInputWhoseOneWindowLiesInThePadding) {
  Conformance conformance(every_machine(1));
  for (const char* axes :
       {"in=1x8 stride=2x1 pad=1x0 pad_end=0", "in=1x8 pad=1x0 pad_end=-1x0", "in=1x1x8 pad=-1x0x0 pad_end=1x0x0"}) {
    for (const char* kind : {"dir=fprop", "dir=dgrad", "dir=wgrad", "groups=4"})
      conformance.check(parse_problem(fmt::format("conv c=4 k=4 {} {}", axes, kind)));
  }
}

// Such a row takes its panels two at a time, unless they are odd in number.
TEST(Conformance, ASingleRowThatReadsBInPlace) {
  for (const cpu::Machine& machine : every_machine(1)) {
    Conformance conformance({machine});
    for (const char* keys : {"n=128 k=20 bias=1 act=gelu", "n=192 k=300 beta=1", "n=277 k=37 ldb=300 reduce=1",
                             "n=128 k=150 dtype=f64", "batch=3 n=256 k=9 out=bf16"})
      conformance.check_engine(parse_problem(fmt::format("gemm m=1 {}", keys)), "gemm", 12);
  }
}

// Random problems seldom have strides and filters this long, or lines that take several bands.
TEST(Conformance, TransposedConvolutionsWithLongFilters) {
  for (const cpu::Machine& machine : every_machine(3)) {
    Conformance conformance({machine});
    for (const char* keys :
         {"c=1 k=6 in=9000 filter=40 stride=16 pad=7 pad_end=30 bias=1 scale=1",
          "c=2 k=5 in=3000 filter=9 stride=4 pad=-20 flip=1",
          "n=5 c=3 k=8 in=300 filter=16 stride=8 pad=4 beta=1 act=silu pre_act=1 const=b",
          "c=3 k=4 in=37x610 filter=8 stride=4 pad=2 bias=1 reduce=1 lda=7",
          "c=4 k=8 groups=2 in=9x70 filter=2x12 stride=3x6 bias=1",
          "c=1 k=3 in=5x6x40 filter=3x4x10 stride=2x2x5 dilation=2x1x1 pad=2 flip=1 dtype=f64 bias=1",
          "n=2 c=4 k=3 in=30x900 filter=7x12 stride=4 pad=2x-9 pad_end=3x20 bias=1 lda=5",
          "c=2 k=2 in=5x17 filter=8x16 stride=8 pad=4 ldd=3 dtype=bf16",
          "c=3 k=7 in=20x90 filter=6 stride=6 dtype=u8:s8 out=u8 alpha=0.01 bias=1 const=b"}) {
      conformance.check_engine(parse_problem(fmt::format("conv dir=dgrad {}", keys)), "overlap_add", 8);
    }
  }
}

// A batch that shares its B becomes rows, and these then have any pitch.
TEST(Conformance, BatchesThatShareAnOperand) {
  Conformance conformance(every_machine(1));
  for (const char* shared : {"stride_b=0", "stride_a=0", "stride_a=0 stride_b=0"}) {
    for (const char* rows : {"m=1", "m=1 a=col", "m=1 a=col lda=4", "m=2 a=col", "m=2 a=col lda=3"})
      conformance.check(parse_problem(fmt::format("gemm batch=32 n=24 k=20 {} {}", rows, shared)), 6);
  }
}

TEST(Conformance, BatchesOfSmallProducts) {
  Conformance conformance(every_machine(2));
  for (const char* shape : {"m=1 n=1 k=1", "m=4 n=4 k=4", "m=3 n=5 k=1", "m=19 n=16 k=7", "m=9 n=37 k=6"}) {
    for (const char* keys : {"bias=1 act=relu", "b=col beta=1", "a=col ldb=40 ldd=41", "b=col ldb=9 const=b",
                             "stride_a=0 reduce=1", "dtype=f64", "dtype=u8:s8"})
      conformance.check(parse_problem(fmt::format("gemm batch=45 {} {}", shape, keys)), 1);
  }
}

TEST(Conformance, TallColumnMajorMatricesTimesFewColumns) {
  Conformance conformance({every_machine(3).front()});
  for (const char* keys : {"m=20000 n=1 k=5 bias=1 act=relu", "m=7000 n=3 k=9 b=col bias=1 scale=1 beta=1 const=b",
                           "batch=9 m=2100 n=2 k=3 reduce=1 ldd=3", "batch=40 m=30 n=4 k=20 stride_a=0 dtype=bf16",
                           "batch=3 m=17 n=2 k=9000 stride_b=0 lda=19"}) {
    conformance.check_engine(parse_problem(fmt::format("gemm a=col {}", keys)), "axpy", 6);
  }
}

TEST(Conformance, TotalsOfManyGroupsTakeLittleRoom) {
  const Problem problem = parse_problem("conv c=512 k=512 groups=512 in=14x14 filter=3x3 pad=1 reduce=1 const=b");
  const Catalogue catalogue(host().engines(false).engines, problem, false);
  for (const Candidate& candidate : catalogue.list())
    EXPECT_LT(catalogue.workspace_size(candidate), 4 * tensor_of(problem, uid::d).bytes()) << catalogue.tag(candidate);
  Conformance(every_machine(2)).check(problem);
}

}  // namespace
}  // namespace hone::impl
