#include "ops/ranges.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "ops/tensors.h"
#include "ops/text.h"
#include "support/expect.h"
#include "support/random_problems.h"

namespace hone::impl {
namespace {

using RangeCases = std::vector<std::pair<std::string, std::string>>;

std::string text_at(const std::string& ranged, const std::string& sizes) {
  const Problem problem = parse_problem(ranged);
  return canonical_text(at_sizes(problem, parse_sizes(problem, sizes)));
}

bool share_a_constant(const std::string& one, const std::string& other) {
  const bool same = same_constant(parse_problem(one), parse_problem(other));
  EXPECT_EQ(same, same_constant(parse_problem(other), parse_problem(one))) << one << " | " << other;
  return same;
}

TEST(Ranges, PrintAsTheyAreWritten) {
  for (const char* text :
       {"gemm m=1..512 n=768 k=64 const=b", "gemm batch=0..1 m=3 n=2 k=2", "gemm batch=1..4 m=0..9 n=2 k=2",
        "conv n=1..32 c=4 k=4 in=16..256x16..256 filter=3x3 pad=1 const=b", "conv c=4 k=4 in=3..9",
        "conv dir=wgrad n=2..3 c=4 k=4 in=2x4..5x6"}) {
    EXPECT_EQ(canonical_text(parse_problem(text)), text);
    EXPECT_EQ(key_text(parse_problem(text)), text);
  }
  const Problem conv = parse_problem("conv n=2..3 c=4 k=4 in=4..5x6");
  EXPECT_EQ(conv.least, (RuntimeSizes{2, 1, 4, 6}));
  EXPECT_EQ(runtime_sizes(conv), (RuntimeSizes{3, 1, 5, 6}));
}

TEST(Ranges, WithEqualEndsAreNoRanges) {
  for (const auto& [given, plain] : RangeCases{{"gemm batch=1..1 m=8..8 n=2 k=2", "gemm m=8 n=2 k=2"},
                                               {"conv n=2..2 c=1 k=1 in=4..4x5", "conv n=2 c=1 k=1 in=4x5"}}) {
    EXPECT_FALSE(parse_problem(given).least) << given;
    EXPECT_EQ(canonical_text(parse_problem(given)), plain);
  }
}

TEST(Ranges, ThatAreMalformedAreRefused) {
  const std::string expected = ": expected a range of whole numbers with the smaller first";
  for (const std::string range :
       {"9..8", "..8", "..", "1...8", "1..4..8", "a..8", "1..8.5", "1..99999999999999999999"}) {
    EXPECT_THAT([&] { parse_problem("gemm n=2 k=2 m=" + range); }, Fails(Status::invalid, "m=" + (range + expected)));
    EXPECT_THAT([&] { parse_problem("conv c=1 k=1 in=4x" + range); },
                Fails(Status::invalid, "in=4x" + (range + expected)));
  }
}

TEST(Ranges, MustBeValidAtBothEnds) {
  for (const auto& each :
       RangeCases{{"gemm m=-1..8 n=2 k=2", "m=-1: expected a whole number from 0"},
                  {"gemm m=1..281474976710657 n=2 k=2", "expected a whole number from 0"},
                  {"gemm m=1..281474976710655 n=2 k=2", "A is too large"},
                  {"conv c=1 k=1 in=0..8", "expected whole numbers from 1"},
                  {"conv c=1 k=1 in=2..8 filter=3", "at the lower ends of the ranges: filter=3: the output is empty"},
                  {"gemm m=1..9 n=2 k=2 a=col lda=8", "lda=8: expected at least 9"},
                  {"gemm batch=1..2 m=1..8 n=2 k=2 stride_d=14", "the matrices of D overlap"}}) {
    EXPECT_THAT([&] { parse_problem(each.first); }, Fails(Status::invalid, each.second)) << each.first;
  }
}

TEST(Ranges, AreRefusedOnOtherKeys) {
  for (const char* text :
       {"gemm m=2 n=1..2 k=2", "gemm m=2 n=2 k=1..2", "gemm m=2 n=2 k=2 lda=2..4", "gemm m=2 n=2 k=2 stride_a=4..8",
        "gemm m=2 n=2 k=2 count=1..2", "conv c=1..2 k=1 in=4", "conv c=1 k=1..2 in=4", "conv c=2 k=2 in=4 groups=1..2",
        "conv c=1 k=1 in=4x4 filter=1x1..3", "conv c=1 k=1 in=4 pad=0..1"}) {
    EXPECT_THAT([&] { parse_problem(text); },
                Fails(Status::invalid, "only a batch, m, tokens and the sizes of 'in' may be ranges"))
        << text;
  }
  EXPECT_EQ(parse_problem("gemm m=2 n=2 k=2 name=1..2").name, "1..2");
}

TEST(Ranges, NeedOneConstantForAllSizes) {
  for (const std::string text : {"gemm batch=1..4 m=2 n=2 k=2", "gemm batch=0..2 m=2 n=2 k=2",
                                 "conv dir=wgrad n=1..2 c=1 k=1 in=4", "conv dir=wgrad c=1 k=1 in=4..8"}) {
    EXPECT_TRUE(parse_problem(text).least) << text;
    EXPECT_THAT([&] { parse_problem(text + " const=b"); }, Fails(Status::invalid, "cannot be one constant")) << text;
  }
  for (const std::string text : {"gemm batch=1..4 m=2 n=2 k=2 stride_b=0", "gemm batch=0..4 m=2 n=2 k=2 stride_b=0",
                                 "gemm batch=3 m=0..9 n=2 k=2", "conv dir=dgrad n=0..2 c=1 k=1 in=4..8"}) {
    EXPECT_TRUE(parse_problem(text + " const=b").least) << text;
  }
}

TEST(Ranges, KeepStridesThatAreDenseOnlyAtTheUpperEnd) {
  const std::string ranged = "gemm batch=1..2 m=1..8 n=3 k=4 a=col stride_d=24 lda=8";
  EXPECT_EQ(canonical_text(parse_problem(ranged + " ldb=3 stride_a=32 stride_b=12")), ranged);
  EXPECT_EQ(text_at(ranged, "batch=2 m=5"), "gemm batch=2 m=5 n=3 k=4 a=col stride_d=24 lda=8");
  EXPECT_EQ(text_at(ranged, "batch=1 m=5"), "gemm m=5 n=3 k=4 a=col lda=8");
  EXPECT_EQ(text_at(ranged, "batch=2 m=8"), "gemm batch=2 m=8 n=3 k=4 a=col");
}

// Whatever the ranges' text drops or keeps, each size must be the problem that the same keys give without ranges.
TEST(Ranges, GiveAtEachSizeTheProblemWrittenForIt) {
  RandomProblems random(5);
  int ranges = 0;
  for (int i = 0; i < 400; ++i) {
    Problem given = random.next(true);
    const RuntimeSizes most = runtime_sizes(given);
    if (!given.is_conv() && i % 2 == 0) {  // Spell out the strides that are dense at the upper ends.
      const Tensor a = tensor_of(given, uid::a), d = tensor_of(given, uid::d);
      given.lda = std::max(a.dims[Tensor::kRow].stride, a.dims[Tensor::kChannel].stride);
      given.ldd = std::max(d.dims[Tensor::kRow].stride, d.dims[Tensor::kChannel].stride);
      given.gemm.stride_a = a.dims[Tensor::kOuter].stride;
      given.gemm.stride_d = d.dims[Tensor::kOuter].stride;
    }
    RuntimeSizes least = most, sizes = most;
    for (size_t j = 0; j < most.size(); ++j) {
      least[j] = random.between(j == 0 || most[j] == 0 ? 0 : 1, most[j]);
      sizes[j] = random.between(least[j], most[j]);
    }
    Problem ranged;
    try {
      ranged = with_ranges(given, least);
    } catch (const Error&) {
      continue;  // The filter does not fit the smallest image, or the constant would change its size.
    }
    SCOPED_TRACE(canonical_text(ranged));
    ranges += ranged.least ? 1 : 0;
    const Problem again = parse_problem(canonical_text(ranged)), sized = at_sizes(again, sizes);
    EXPECT_EQ(canonical_text(again), canonical_text(ranged));
    EXPECT_EQ(canonical_text(sized), canonical_text(at_sizes(given, sizes)));
    EXPECT_EQ(parse_sizes(ranged, sizes_text(ranged, sized)), sizes);
    EXPECT_TRUE(covers(ranged, sized));
    EXPECT_EQ(covers(sized, ranged), least == most);
    if (sizes[0] > 0) {
      EXPECT_EQ(same_constant(ranged, sized), given.const_b);
    }
  }
  EXPECT_GT(ranges, 200);
}

TEST(Ranges, SizesAreReadInAnyOrder) {
  const std::string ranged = "conv n=1..4 c=1 k=1 in=8..64x8..64";
  EXPECT_EQ(text_at(ranged, "in=40x56 n=4"), "conv n=4 c=1 k=1 in=40x56");
  EXPECT_EQ(text_at(ranged, "n=1 in=8"), "conv c=1 k=1 in=8x8");
  EXPECT_EQ(text_at("gemm batch=3 m=0..9 n=2 k=2", "batch=3 m=0"), "gemm batch=3 m=0 n=2 k=2");
  EXPECT_EQ(sizes_text(parse_problem(ranged), parse_problem("conv c=1 k=1 in=9x10")), "n=1 in=9x10");
  EXPECT_EQ(sizes_text(parse_problem("gemm batch=3 m=1..9 n=2 k=2"), parse_problem("gemm batch=3 m=7 n=2 k=2")), "m=7");
}

TEST(Ranges, BadSizesAreRefusedWithTheirRange) {
  const auto expect_refused = [](const std::string& ranged, const RangeCases& cases) {
    const Problem problem = parse_problem(ranged);
    for (const auto& each : cases)
      EXPECT_THAT([&] { parse_sizes(problem, each.first); }, Fails(Status::invalid, each.second)) << each.first;
  };
  expect_refused("gemm m=2..512 n=2 k=2", {{"m=513", "m=513 lies outside the plan's m=2..512"},
                                           {"m=1", "m=1 lies outside the plan's m=2..512"},
                                           {"m=4 batch=2", "batch=2 lies outside the plan's batch=1"},
                                           {"", "no size is given for the plan's m=2..512"},
                                           {"m=", "expected a whole number for each size of m=2..512"},
                                           {"m=3..4", "m=3..4: expected a whole number for each size of m=2..512"},
                                           {"m=3x4", "m=3x4: expected a whole number"},
                                           {"m=3 m=3", "'m' is given twice"},
                                           {"m=3 n=2", "n=2: only batch and m can be given at run time"}});
  expect_refused("conv n=1..4 c=1 k=1 in=8x8..64", {{"n=1 in=8x65", "in=8x65 lies outside the plan's in=8x8..64"},
                                                    {"n=1 in=9", "in=9 lies outside the plan's in=8x8..64"},
                                                    {"n=1 in=1x8x8", "in=1x8x8: expected a whole number for each size"},
                                                    {"in=8x8", "no size is given for the plan's n=1..4"}});
}

TEST(Ranges, TellWhichProblemsCanShareAConstant) {
  const std::string gemm = "gemm m=4 n=6 k=6 const=b", conv = "conv c=4 k=4 in=8x8 filter=3 const=b";
  for (const char* same : {"gemm m=1..9 n=6 k=6", "gemm m=5 n=6 k=6 a=col d=col lda=7 ldd=9",
                           "gemm m=4 n=6 k=6 bias=1 alpha=2", "gemm batch=3 m=2 n=6 k=6 stride_b=0 stride_a=99"}) {
    EXPECT_TRUE(share_a_constant(gemm, same + std::string(" const=b"))) << same;
  }
  for (const char* other : {"gemm m=4 n=4 k=9", "gemm m=4 n=6 k=6 b=col", "gemm m=4 n=6 k=6 ldb=8",
                            "gemm batch=2 m=4 n=6 k=6", "gemm m=4 n=6 k=6 dtype=tf32", "conv c=6 k=6 in=4"}) {
    EXPECT_FALSE(share_a_constant(gemm, other + std::string(" const=b"))) << other;
  }
  EXPECT_FALSE(share_a_constant(gemm, "gemm m=4 n=6 k=6"));
  EXPECT_FALSE(share_a_constant("gemm m=4 n=6 k=6", "gemm m=4 n=6 k=6"));
  EXPECT_TRUE(share_a_constant(conv, "conv n=5 c=4 k=4 in=9x30 filter=3 const=b"));
  for (const char* more : {" flip=1", " dir=dgrad", " stride=2", " layout=nchw"})
    EXPECT_FALSE(share_a_constant(conv, conv + more)) << more;
  // In a filter gradient B is the image, so an equal number of bytes is not enough.
  EXPECT_FALSE(share_a_constant("conv dir=wgrad c=2 k=2 in=4x8 const=b", "conv dir=wgrad c=2 k=2 in=8x4 const=b"));
}

}  // namespace
}  // namespace hone::impl
