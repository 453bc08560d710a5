// Products with grouped weights, and epilogues that quantise twice.
#include <fmt/format.h>

#include <random>

#include "ops/text.h"
#include "support/conformance.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

class QuantizedProblems : public ::testing::Test {
 protected:
  int64_t number(int64_t least, int64_t most) { return std::uniform_int_distribution(least, most)(random_); }
  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[number(0, std::ssize(values) - 1)];
  }

  std::mt19937_64 random_{7};
  Conformance conformance_{every_machine(2)};
};

TEST_F(QuantizedProblems, GroupedWeightsAreRightInBothKindsOfArithmetic) {
  for (int i = 0; i < random_count(60); ++i) {
    const int64_t k = number(1, 300);
    std::string text = fmt::format("gemm m={} n={} k={}", number(0, 30), number(1, 100), k);
    text += fmt::format(" group={}", one_of<int64_t>({16, 32, 48, 128, k}));
    text += fmt::format(" dtype={}", one_of({"f32", "f32", "f16", "bf16"}));
    text += one_of({":u4 zero_b=8", ":u4", ":s4", ":s4 zero_b=-8", ":u8 zero_b=128", ":u8 zero_b=255", ":s8"});
    for (const char* word :
         {" offset=1", " b=col", " a=col", " const=b", " bias=1 act=gelu", " beta=1", " batch=3 stride_b=0"})
      text += number(0, 2) == 0 ? word : "";
    conformance_.check(parse_problem(text), 4);
  }
}

TEST_F(QuantizedProblems, AnEpilogueMayQuantizeBeforeItAddsC) {
  for (int i = 0; i < random_count(30); ++i) {
    std::string text = one_of(
        {"gemm m=37 n=70 k=24", "conv c=8 k=40 in=9x9 filter=3 pad=1", "conv c=20 k=20 groups=20 in=7x12 filter=3"});
    text += one_of(
        {" out=u8 zero_inner=0 zero_c=7", " out=u8 zero_inner=131 zero_c=120 zero_d=9", " out=s8 zero_inner=-5"});
    text += one_of({" alpha=0.7 beta=1.3", " alpha=2 beta=0.4", " alpha=0.02 beta=0.03 act=silu out_scale=30"});
    conformance_.check(parse_problem(text + " dtype=u8:s8 bias=1 scale=1 const=b"), 2);
  }
}

TEST(GroupedWeights, AWrongGroupIsNamed) {
  EXPECT_THAT([] { parse_problem("gemm m=1 n=8 k=64 dtype=f32:u4 group=24"); },
              Fails(Status::invalid, "group=24: expected a multiple of 16"));
  EXPECT_THAT([] { parse_problem("gemm m=1 n=8 k=64 group=32"); }, Fails(Status::invalid, "integer B"));
  EXPECT_THAT([] { parse_problem("gemm m=1 n=8 k=64 dtype=f32:u4 offset=1"); },
              Fails(Status::invalid, "offset=1 needs group"));
}

}  // namespace
}  // namespace hone::impl
