#include "tune/measure/measurer.h"

#include <random>

#include "support/expect.h"

namespace hone::impl {
namespace {

// The time that a rule gives a candidate with these samples, and how many of them it takes.
std::pair<double, size_t> sampled(Sampling rule, std::vector<double> offered) {
  std::vector<double> taken;
  while (wants_sample(rule, taken)) taken.push_back(offered.at(taken.size()) * 1e-3);
  return {time_of(rule, taken) / 1e-3, taken.size()};
}

TEST(Sampling, Once) { EXPECT_EQ(sampled(Sampling::once, {4, 1}), std::pair(4.0, size_t{1})); }

TEST(Sampling, MedianOfThree) { EXPECT_EQ(sampled(Sampling::median3, {8, 1, 2, 1}), std::pair(2.0, size_t{3})); }

TEST(Sampling, StableStopsWhenTheGainIsSmall) {
  EXPECT_EQ(sampled(Sampling::stable, {8, 4, 2.05, 2, 1}), std::pair(2.0, size_t{4}));
}

TEST(Sampling, ARaceEliminatesClearLosersEarly) {
  EXPECT_FALSE(still_racing(0, 4e-3, 1e-3));
  EXPECT_TRUE(still_racing(0, 2e-3, 1e-3));
  EXPECT_FALSE(still_racing(1, 2e-3, 1e-3));
  EXPECT_TRUE(still_racing(5, 1.02e-3, 1e-3));
  EXPECT_FALSE(still_racing(20, 1e-3, 1e-3));
}

// A candidate's tag is its time in milliseconds, or what goes wrong with it. The machine's speed drifts.
class ScriptedBuilder final : public Builder {
 public:
  std::unique_ptr<Runner> build(const std::string& tag) override {
    if (tag == "unbuildable") throw std::runtime_error("no compiler");
    return std::make_unique<Scripted>(*this, tag);
  }

  int samples = 0, slow_until = 0;
  std::function<double()> noise = [] { return 1; };

 private:
  struct Scripted final : Runner {
    Scripted(ScriptedBuilder& owner, std::string own_tag) : builder(owner), tag(std::move(own_tag)) {}
    Verdict check() override { return {tag == "wrong" ? "it is off" : ""}; }
    double sample() override {
      return std::stod(tag) * 1e-3 * builder.noise() * (++builder.samples < builder.slow_until ? 1.15 : 1);
    }

    ScriptedBuilder& builder;
    std::string tag;
  };
};

std::vector<Measurement> measured(ScriptedBuilder& builder, const std::vector<std::string>& tags) {
  Measurer measurer(builder, {.threads = 2});
  measurer.measure(tags);
  measurer.run_final();
  return measurer.results();
}

TEST(Measurer, ReturnsOneResultForEachInputInOrder) {
  ScriptedBuilder builder;
  const std::vector<Measurement> results = measured(builder, {"3", "unbuildable", "wrong", "untimeable", "2"});
  std::vector<std::string> outcomes;
  for (const Measurement& result : results) {
    outcomes.push_back(result.tag + ' ' + std::string(name(result.outcome)));
    EXPECT_GT(result.build_seconds, 0);
    EXPECT_EQ(result.message.empty(), result.ok());
  }
  EXPECT_THAT(outcomes, ::testing::ElementsAre("3 ok", "unbuildable build_failed", "wrong wrong",
                                               "untimeable run_failed", "2 ok"));
  EXPECT_DOUBLE_EQ(results[4].seconds, 2e-3);
}

TEST(Measurer, TheWinnersTimeIsOneAtWhichItCouldRun) {
  std::vector<std::string> tags(40);
  for (int i = 0; i < 40; ++i) tags[i] = std::to_string(1.4 - 0.01 * i);
  for (unsigned seed = 0; seed < 50; ++seed) {
    ScriptedBuilder builder;
    builder.noise = [random = std::mt19937(seed)]() mutable { return random() % 3 == 0 ? 1.0 : 3.0; };
    const Measurement winner = std::ranges::min(measured(builder, tags), {}, &Measurement::seconds);
    EXPECT_GE(winner.seconds * 1.000001, std::ranges::min(winner.samples)) << seed;
  }
}

TEST(Measurer, TheFastestWinsThoughTheMachineWasSlowInItsBatch) {
  std::vector<std::string> tags{"1"};
  for (int i = 0; i < 29; ++i) tags.push_back(std::to_string(1.03 + 0.001 * i));
  for (int slow_until = 0; slow_until < 200; slow_until += 7) {
    ScriptedBuilder builder;
    builder.slow_until = slow_until;
    EXPECT_EQ(std::ranges::min(measured(builder, tags), {}, &Measurement::seconds).tag, "1") << slow_until;
  }
}

}  // namespace
}  // namespace hone::impl
