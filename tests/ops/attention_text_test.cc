#include "ops/ranges.h"
#include "ops/tensors.h"
#include "ops/text.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

TEST(AttentionText, IsCanonical) {
  const auto canonical = [](const std::string& keys) { return canonical_text(parse_problem("attention " + keys)); };
  EXPECT_EQ(canonical("features=16 tokens=7 heads=2 kv_heads=2 value_features=16 scale=0.25 stride_q_token=16 "
                      "stride_k_head=112 stride_v_batch=5"),
            "attention heads=2 tokens=7x7 features=16");
  for (const char* keys :
       {"batch=0..4 heads=6 kv_heads=2 tokens=1x0..512 features=8 value_features=3 scale=0.1 causal=1 mask=boolean "
        "mask_axes=batch,queries undefined=zero stride_k_head=4096 dtype=bf16 out=f32",
        "batch=2 tokens=1x9 features=8 stride_k_head=800"})
    EXPECT_EQ(canonical(keys), std::string("attention ") + keys);
  EXPECT_EQ(key_text(parse_problem("attention tokens=7 features=16 scale=3")), "attention tokens=7x7 features=16");
}

TEST(AttentionText, StridesFollowTheRanges) {
  const Problem ranged = parse_problem(
      "attention batch=1..3 heads=2 tokens=1..50 features=8 stride_q_head=8 stride_q_token=48 stride_k_head=400");
  const Problem sized = at_sizes(ranged, parse_sizes(ranged, "batch=2 tokens=5x9"));
  EXPECT_EQ(tensor_of(sized, uid::a).dims[Tensor::kOuter].stride, 5 * 48);
  EXPECT_EQ(tensor_of(sized, uid::b).dims[Tensor::kOuter].stride, 2 * 400);
  EXPECT_EQ(tensor_of(sized, uid::value).dims[Tensor::kOuter].stride, 2 * 9 * 8);
}

TEST(AttentionText, NamesTheKeyAtFault) {
  for (const auto& [keys, message] : std::initializer_list<std::pair<std::string, std::string>>{
           {"kv_heads=3", "kv_heads=3: expected a divisor of heads=4"},
           {"bias=1", "attention has no key 'bias'"},
           {"const=b", "attention has no key 'const'"},
           {"lda=64", "attention has no key 'lda'"},
           {"dtype=s8", "dtype=s8: attention takes"},
           {"dtype=f16:f32", "Q, K and V must have one type"},
           {"acc=f16", "acc=f16"},
           {"scale=1e39", "scale=1e+39: beyond the range of f32"},
           {"mask_axes=batch", "there is no mask"},
           {"mask=boolean mask_axes=keys", "mask_axes=keys"},
           {"stride_k_token=7", "stride_k_token=7: expected at least 8"},
           {"stride_d_head=0", "the heads of D overlap"},
           {"stride_d_head=8", "the heads of D overlap"},
           {"batch=281474976710656", "Q is too large"},
           {"stride_v_token=281474976710656", "V is too large"}}) {
    const std::string text = "attention heads=4 tokens=5 features=8 " + keys;
    EXPECT_THAT([&] { parse_problem(text); }, Fails(Status::invalid, message));
  }
  Problem problem = parse_problem("attention tokens=5 features=8");
  problem.bias = true;
  EXPECT_THAT([&] { validate(problem); }, Fails(Status::invalid, "attention has no epilogue"));
}

}  // namespace
}  // namespace hone::impl
