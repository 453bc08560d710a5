#include <fmt/format.h>
#include <gtest/gtest.h>

#include "backends/cpu/cpu_device.h"
#include "ops/ranges.h"
#include "ops/text.h"
#include "support/conformance.h"
#include "support/reshaping.h"
#include "tune/search/catalogue.h"

namespace hone::impl {
namespace {

class RandomAttention {
 public:
  explicit RandomAttention(uint64_t seed) : random_(seed) {}

  Problem next() {
    const int64_t kv_heads = between(1, 2), heads = kv_heads * pick<int64_t>({1, 1, 2, 5});
    const int64_t queries = between(0, 2) == 0 ? between(1, 4) : between(0, 110 / (heads / kv_heads));
    const int64_t keys = between(0, 3) == 0 ? between(0, 9) : between(1, 130);
    const auto features = pick<int64_t>({between(1, 20), 32, between(1, 70)});
    const auto values = pick<int64_t>({features, between(1, 20), between(1, 140)});
    std::string text = fmt::format(
        "attention batch={} heads={} kv_heads={} tokens={}x{} features={} value_features={} {} {} {} {} {}",
        pick({1, 1, 1, 2, 2, 2, 2, 3, 3, 0}), heads, kv_heads, queries, keys, features, values, pick({"", "causal=1"}),
        pick({"", "", "scale=1", "scale=-0.003", "scale=40"}), pick({"", "", "undefined=nan", "undefined=zero"}),
        pick({"", "", "", "dtype=f16", "dtype=bf16", "dtype=f64"}), pick({"", "", "", "", "out=f32", "out=f16"}));
    if (between(0, 2) > 0) {
      text += pick({" mask=additive", " mask=boolean"});
      text +=
          pick({"", " mask_axes=batch", " mask_axes=heads", " mask_axes=queries", " mask_axes=batch,heads,queries"});
    }
    text += strides("q", heads, queries, features) + strides("k", kv_heads, keys, features) +
            strides("v", kv_heads, keys, values) + strides("d", heads, queries, values);
    return parse_problem(text);
  }

 private:
  int64_t between(int64_t least, int64_t most) { return random_.between(least, most); }
  template <class T>
  T pick(std::initializer_list<T> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }

  std::string strides(std::string_view name, int64_t heads, int64_t tokens, int64_t features) {
    const int64_t layout = between(0, 7);
    if (layout == 0)
      return fmt::format(" stride_{0}_head={1} stride_{0}_token={2}", name, features, heads * features + 3);
    if (layout == 1) return fmt::format(" stride_{}_head={}", name, (tokens + 2) * features);
    if (layout == 2 && name != "d") return fmt::format(" stride_{}_{}=0", name, pick({"batch", "head"}));
    return "";
  }

  RandomProblems random_;
};

TEST(Attention, RandomProblemsConformOnEveryInstructionSet) {
  for (const int threads : {1, 5}) {
    Conformance conformance(every_machine(threads));
    RandomAttention problems(threads);
    for (int i = 0; i < random_count(40); ++i) conformance.check(problems.next(), 3);
  }
}

// Random problems seldom have so few heads and so many keys.
TEST(Attention, SplitKeysConform) {
  for (const cpu::Machine& machine : every_machine(8)) {
    Conformance conformance({machine});
    for (const char* keys : {"tokens=1x900 dtype=bf16", "heads=3 kv_heads=1 tokens=2x400 mask=boolean mask_axes=heads",
                             "tokens=20x300 mask=additive mask_axes=queries undefined=nan", "tokens=100 causal=1"})
      conformance.check_engine(parse_problem(fmt::format("attention features=20 {}", keys)), "flash", 8);
  }
}

TEST(Attention, EverySizeOfARangeIsRightWithinItsWorkspace) {
  const auto context = std::make_shared<Context>("db=none", cpu::make_device(every_machine(4).front()));
  RandomAttention problems(7);
  RandomProblems random(7);
  const auto check_sizes_of = [&](const Problem& ranged, int64_t most_keys) {
    const Plan plan = plan_for(context, canonical_text(ranged));
    const RuntimeSizes most = runtime_sizes(ranged);
    for (const int64_t queries : {std::min<int64_t>(most[2], 1), random.between(0, std::min<int64_t>(most[2], 100))}) {
      for (const int64_t keys : {int64_t{0}, random.between(0, most_keys), most_keys})
        expect_right_at(host(), plan, {random.between(0, most[0]), 1, queries, keys});
    }
  };
  for (int i = 0; i < random_count(30); ++i) {
    const Problem problem = problems.next();
    check_sizes_of(with_ranges(problem, {0, 1, 0, 0}), problem.attention.keys);
  }
  check_sizes_of(parse_problem("attention batch=0..1 heads=2 kv_heads=1 tokens=0..100000 features=16"), 3000);
}

TEST(Attention, NoCandidateNeedsMemoryForAllTheScoresOfALongSequence) {
  const Problem problem = parse_problem("attention tokens=100000 features=64 causal=1");
  const Catalogue catalogue(host().engines(false).engines, problem, false);
  ASSERT_FALSE(catalogue.list().empty());
  for (const Candidate& candidate : catalogue.list())
    EXPECT_LT(catalogue.workspace_size(candidate), 4 << 20) << catalogue.tag(candidate);
}

}  // namespace
}  // namespace hone::impl
