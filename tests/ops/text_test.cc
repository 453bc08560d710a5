#include "ops/text.h"

#include "ops/tensors.h"
#include "support/expect.h"
#include "support/random_problems.h"

namespace hone::impl {
namespace {

std::string canonical(const std::string& text) { return canonical_text(parse_problem(text)); }

TEST(ProblemText, EqualProblemsHaveOneText) {
  EXPECT_EQ(canonical("conv in=5x5 k=2 c=3 n=1 filter=3x3 pad=1 pad_end=1x1 alpha=1.0 lda=3 out=f32 name=x # note"),
            canonical("conv c=3 k=2 in=5x5 filter=3 pad=1"));
  EXPECT_EQ(canonical("gemm k=4 n=3 m=2 batch=2 stride_a=8 dtype=f32:f32"), "gemm batch=2 m=2 n=3 k=4");
}

TEST(ProblemText, ReadsBackWhatItPrints) {
  RandomProblems problems(7);
  for (int i = 0; i < 500; ++i) {
    Problem problem = problems.next(true);
    problem.name = R"(a "name" # with \ marks)";
    const Problem again = parse_problem(labelled_text(problem));
    EXPECT_EQ(labelled_text(again), labelled_text(problem));
    for (const int64_t id : used_uids(problem)) EXPECT_TRUE(tensor_of(again, id) == tensor_of(problem, id));
    EXPECT_EQ(std::tie(again.alpha, again.beta, again.out_scale, again.name),
              std::tie(problem.alpha, problem.beta, problem.out_scale, problem.name));
  }
}

TEST(ProblemText, KeysTellApartWhatAListingCannot) {
  const std::string base = "conv c=4 k=4 in=8x8 filter=3";
  for (const char* more : {" groups=2", " pad_end=1", " act=relu", " ldd=8", " dtype=tf32", " const=b", " beta=2"}) {
    EXPECT_NE(key_text(parse_problem(base + more)), key_text(parse_problem(base))) << more;
  }
}

TEST(ProblemText, TheOutputFollowsTheFormula) {
  EXPECT_EQ(parse_problem("conv c=1 k=1 in=9x10x11 filter=3x2x1 stride=2x1x3 dilation=2x3x1 pad=1x-1x0 pad_end=0x2x-2")
                .conv.out(),
            (Spatial{3, 8, 3}));
}

TEST(ProblemText, BadTextIsRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "the problem is empty"},
      {"cnov c=1", "did you mean 'conv'?"},
      {"conv c=1 k=1 in=4 strdie=2", "did you mean 'stride'?"},
      {"conv c=1 k=1", "needs the key 'in'"},
      {"conv c=1 c=1 k=1 in=4", "'c' is given twice"},
      {"conv c=0 k=1 in=4", "c=0: expected a whole number from 1"},
      {"conv c=1.5 k=1 in=4", "c=1.5: expected a whole number"},
      {"conv c=99999999999999999999 k=1 in=4", "expected a whole number"},
      {"conv c=1 k=1 in=4x4 filter=1x1x1", "filter=1x1x1: expected one number, or 2"},
      {"conv c=1 k=1 in=1x1x1x1", "expected W, HxW or DxHxW"},
      {"conv c=1 k=1 in=2 filter=3", "the output is empty"},
      {"conv c=4 k=6 in=2 groups=4", "groups=4: expected a divisor"},
      {"conv c=1 k=1 in=4 dir=wgrad bias=1", "bias=1 has no meaning with dir=wgrad"},
      {"conv c=16 k=32 in=4x4 layout=nc32hw32", "multiples of 32"},
      {"conv c=4 k=4 in=4 lda=3", "lda=3: expected at least 4"},
      {"conv c=4000000 k=4 in=4000000x4000000", "too large"},
      {"conv c=1 k=1 in=8 filter=281474976710656 dilation=281474976710656", "too large"},
      {"gemm m=1 n=1 k=1 dtype=cf32 act=relu", "act=relu has no meaning with dtype=cf32"},
      {"gemm m=1 n=1 k=1 alpha=1+2i", "alpha: expected a real number"},
      {"gemm m=1 n=1 k=1 alpha=nan", "alpha=nan: expected a finite number"},
      {"gemm m=1 n=1 k=1 zero_a=3", "f32 has no zero point"},
      {"gemm m=1 n=1 k=1 dtype=u8 zero_a=256", "zero_a=256: expected a value of u8"},
      {"gemm m=2 n=2 k=1 batch=2 stride_d=1", "the matrices of D overlap"},
      {"gemm m=2 n=2 k=1 batch=2 stride_d=0", "the matrices of D overlap"},
      {"gemm m=1 n=1 k=1 align=3", "power of two"},
      {"gemm m=1 n=1 k=1 name=\"open", "not closed"},
      {"gemm m = 1", "expected key=value"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { parse_problem(each.first); }, Fails(Status::invalid, each.second)) << each.first;
  }
}

}  // namespace
}  // namespace hone::impl
