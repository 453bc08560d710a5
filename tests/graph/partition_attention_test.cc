// How the partitioner recognises attention that is spelled out, and what it makes of its masks and heads.
#include <gmock/gmock.h>

#include "graph/partition_steps.h"

namespace hone::impl {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// As PyTorch exports it, with q, k and v in one product.
const std::string kSelfAttention = R"(
  size batch=1..4
  size tokens=1..64
  x = input shape=batch,tokens,32
  seen = input shape=batch,1,1,tokens dtype=bool
  w = constant shape=32,96
  factor = literal value=0.5
  zero = literal value=0
  hidden = literal value=-inf
  all = matmul x w
  heads = reshape all shape=batch,tokens,12,8
  by_head = transpose heads order=0,2,1,3
  q k v = split by_head axis=1 sizes=4,4,4
  kt = transpose k order=0,1,3,2
  scaled_q = mul q factor
  scaled_kt = mul kt factor
  products = matmul scaled_q scaled_kt
  wide = broadcast seen shape=batch,1,tokens,tokens
  mask = select wide zero hidden
  scores = add products mask
  p = softmax scores
  undefined = is_nan p
  weights = select undefined zero p
  mixed = matmul weights v
  by_token = transpose mixed order=0,2,1,3
  y = reshape by_token shape=batch,tokens,32
  output y)";

TEST(Partition, RecognisesSpelledAttentionAndCopiesNothingForIt) {
  EXPECT_EQ(steps_of(kSelfAttention), "matmul select attention");
  const AttentionShape attention = ranged_problem(schedule_of(kSelfAttention).steps[2]).value().attention;
  EXPECT_EQ(attention.scale, 0.25);
  EXPECT_EQ(attention.undefined, UndefinedRows::zero);
  EXPECT_TRUE(attention.mask_batches);
  EXPECT_FALSE(attention.mask_queries);
}

AttentionShape last_attention_in(const std::string& lines) {
  return ranged_problem(schedule_of(lines).steps.back()).value().attention;
}

TEST(Partition, KeepsOfAMaskOnlyWhatCanHideAKey) {
  const std::string counted = replaced(kSelfAttention, "wide = broadcast seen", R"(
    places = iota count=tokens
    column = reshape places shape=tokens,1
    first = literal value=0 dtype=s64
    always = greater_equal column first
    both = logical_and always seen
    wide = broadcast both)");
  EXPECT_FALSE(last_attention_in(counted).mask_queries);
  EXPECT_TRUE(last_attention_in(replaced(counted, "greater_equal", "greater")).mask_queries);
  const std::string idle = replaced(counted, "broadcast both", "broadcast always");
  EXPECT_EQ(steps_of(idle), "matmul attention");
  EXPECT_EQ(last_attention_in(idle).mask, MaskKind::none);
}

TEST(Partition, RecognisesAttentionWithAMaskForEachWindow) {
  const std::string windows = R"(
    size images=1..4
    q = input shape=6*images,2,5,8
    kt = transpose q order=0,1,3,2
    bias = constant shape=2,5,5
    mask = constant shape=6,1,5,5
    products = matmul q kt
    biased = add products bias
    apart = reshape biased shape=images,6,2,5,5
    masked = add apart mask
    scores = reshape masked shape=6*images,2,5,5
    p = softmax scores
    y = matmul p q
    output y)";
  EXPECT_EQ(steps_of(replaced(windows, "1..4", "1")), "attention");
  EXPECT_TRUE(last_attention_in(windows).mask_batches);
}

TEST(Partition, TakesAVaryingFirstOfThreeAxesForTheBatchOfAttention) {
  const AttentionShape attention = last_attention_in(R"(
    size heads=0..12
    q = input shape=heads,5,8
    mask = input shape=heads,1,5
    kt = transpose q order=0,2,1
    products = matmul q kt
    scores = add products mask
    p = softmax scores
    y = matmul p q
    output y)");
  EXPECT_EQ(attention.batch, 12);
  EXPECT_TRUE(attention.mask_batches);
}

TEST(Partition, ReadsKeysInPlaceThatAnExportTurnsWithTheirHeadsInTheBatch) {
  EXPECT_EQ(steps_of(R"(
    all = input shape=2,5,3,4,8
    apart = transpose all order=2,0,3,1,4
    k5 = slice apart axis=0 begin=1 end=2
    k4 = reshape k5 shape=2,4,5,8
    k3 = reshape k4 shape=8,5,8
    turned = transpose k3 order=0,2,1
    kt = reshape turned shape=2,4,8,5
    q = input shape=2,4,5,8
    scores = matmul q kt
    p = softmax scores
    y = matmul p q
    output y)"),
            "attention");
}

TEST(Partition, LeavesAttentionSpelledOutWhereItMust) {
  EXPECT_THAT(steps_of(kSelfAttention, {.has_attention = false}), Not(HasSubstr("attention")));
  EXPECT_THAT(steps_of(kSelfAttention + "\noutput weights"), Not(HasSubstr("attention")));
  EXPECT_THAT(steps_of(replaced(kSelfAttention, "softmax scores", "softmax scores axis=2")),
              Not(HasSubstr("attention")));
}

TEST(Partition, ReadsRepeatedKeyHeadsOnce) {
  const Schedule schedule = schedule_of(R"(
    q = input shape=1,6,5,8
    cache = input shape=1,2,1,7,8
    wide = broadcast cache shape=1,2,3,7,8
    k = reshape wide shape=1,6,7,8
    y = attention q k k
    output y)");
  ASSERT_EQ(schedule.steps.size(), 1);
  EXPECT_EQ(ranged_problem(schedule.steps[0]).value().attention.kv_heads, 2);
}

}  // namespace
}  // namespace hone::impl
