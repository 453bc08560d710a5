#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "ops/text.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "tune/search/catalogue.h"
#include "verify/verifier.h"

namespace hone::impl {
namespace {

enum class Fault {
  none,
  loses_a_key,
  subtracts_no_maximum,
  forgets_to_shrink_the_sums,
  scales_the_mask,
  ignores_the_mask,
  sees_one_key_too_many,
  takes_heads_in_turn,
  divides_by_zero,
  hides_nan,
  rounds_weights
};

// Attention on dense f32 tensors with a running softmax, and one of the mistakes that such kernels have.
class FaultyAttention final : public PlainConstantKernel {
 public:
  FaultyAttention(const Problem& problem, Fault fault) : PlainConstantKernel(0), s_(problem.attention), fault_(fault) {}

  size_t workspace_size() const override { return 0; }

  void run(const Launch& launch) const override {
    for (int64_t head = 0; head < s_.heads; ++head) {
      for (int64_t query = 0; query < s_.queries; ++query) run_query(launch, head, query);
    }
  }

 private:
  void run_query(const Launch& launch, int64_t head, int64_t query) const {
    const auto floats = [&](int64_t id) { return reinterpret_cast<float*>(launch.tensors[id].pointer()); };
    const int64_t size = s_.features,
                  kv_head = has(Fault::takes_heads_in_turn) ? head % s_.kv_heads : head / s_.group();
    const float* q = floats(uid::a) + (head * s_.queries + query) * size;
    const int64_t seen = s_.causal ? query + (has(Fault::sees_one_key_too_many) ? 2 : 1) : s_.keys;
    std::vector<float> sums(size);
    float highest = has(Fault::subtracts_no_maximum) ? 0 : std::numeric_limits<float>::lowest(), total = 0;
    for (int64_t key = 0; key < std::min(seen, s_.keys) - (has(Fault::loses_a_key) ? 1 : 0); ++key) {
      const int64_t at = (kv_head * s_.keys + key) * size;
      float score = std::inner_product(q, q + size, floats(uid::b) + at, 0.0F) * float(s_.scale);
      if (s_.mask != MaskKind::none && !has(Fault::ignores_the_mask)) score += floats(uid::mask)[query * s_.keys + key];
      if (has(Fault::scales_the_mask) && std::isinf(score * 1.4427F)) score *= 2;
      const float raised = has(Fault::subtracts_no_maximum) ? 0 : std::max(highest, score);
      const float factor = std::exp(std::exchange(highest, raised) - raised);
      float weight = std::exp(score - raised);
      if (has(Fault::rounds_weights)) weight = std::round(weight * 1024) / 1024;
      total = total * factor + weight;
      for (int64_t f = 0; f < size; ++f)
        sums[f] = sums[f] * (has(Fault::forgets_to_shrink_the_sums) ? 1 : factor) + weight * floats(uid::value)[at + f];
    }
    const bool zeros = (total == 0 && !has(Fault::divides_by_zero)) || (std::isnan(total) && has(Fault::hides_nan));
    for (int64_t f = 0; f < size; ++f)
      floats(uid::d)[(head * s_.queries + query) * size + f] = zeros ? 0 : sums[f] / total;
  }

  bool has(Fault fault) const { return fault_ == fault; }

  const AttentionShape s_;
  const Fault fault_;
};

TEST(AttentionCheck, CatchesPlantedFaults) {
  const Problem problem =
      parse_problem("attention heads=4 kv_heads=2 tokens=40 features=8 causal=1 mask=additive mask_axes=queries");
  Verifier verifier(host(), problem, nullptr);
  EXPECT_EQ(verifier.check_fully(FaultyAttention(problem, Fault::none), true).fault, "");
  for (int fault = 1; fault <= int(Fault::rounds_weights); ++fault) {
    const FaultyAttention kernel(problem, Fault(fault));
    // A tuning makes the shorter check, which has no NaN among its inputs.
    EXPECT_FALSE(
        (Fault(fault) == Fault::hides_nan ? verifier.check_fully(kernel, true) : verifier.check(kernel, {}, 0)).right())
        << fault;
  }
}

TEST(AttentionCheck, MissesNoKeyOfALongSequence) {
  const Problem problem = parse_problem("attention heads=2 tokens=1x60000 features=8");
  Verifier verifier(host(), problem, nullptr);
  EXPECT_EQ(verifier.check(FaultyAttention(problem, Fault::none), {}, 0).fault, "");
  EXPECT_FALSE(verifier.check(FaultyAttention(problem, Fault::loses_a_key), {}, 0).right());
}

// The data of this problem repeats 37 queries.
TEST(AttentionCheck, TellsRepeatedQueriesApart) {
  const Problem problem = parse_problem("attention heads=2 tokens=1200x660 features=32");
  Verifier verifier(host(), problem, nullptr);
  const Catalogue catalogue(host().engines(false).engines, problem, false);
  const Built built = catalogue.build(catalogue.list().front());
  EXPECT_EQ(verifier.check_fully(*built.kernel, true).fault, "");
  struct Mixing final : PlainConstantKernel {
    explicit Mixing(const Kernel& kernel) : PlainConstantKernel(0), real(kernel) {}
    size_t workspace_size() const override { return real.workspace_size(); }
    void run(const Launch& launch) const override {
      real.run(launch);
      auto* d = reinterpret_cast<float*>(launch.tensors[uid::d].pointer());
      std::copy_n(d, 32, d + int64_t{37} * 32);
    }
    const Kernel& real;
  };
  EXPECT_THAT(verifier.check(Mixing(*built.kernel), {}, 0).fault, ::testing::HasSubstr("at the least alignment"));
}

}  // namespace
}  // namespace hone::impl
