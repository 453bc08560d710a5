#include "measure/measurer.h"

#include <map>

#include "problem/text.h"
#include "search/catalogue.h"
#include "support/conformance.h"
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

TEST(Sampling, ARaceDropsClearLosersEarly) {
  EXPECT_FALSE(still_racing(0, 4e-3, 1e-3));
  EXPECT_TRUE(still_racing(0, 2e-3, 1e-3));
  EXPECT_FALSE(still_racing(1, 2e-3, 1e-3));
  EXPECT_TRUE(still_racing(5, 1.02e-3, 1e-3));
  EXPECT_FALSE(still_racing(20, 1e-3, 1e-3));
}

// A candidate's tag is its time in milliseconds, or what goes wrong with it. The machine's speed drifts.
class ScriptedRunner final : public Runner {
 public:
  Built build(const std::string& tag) {
    if (tag == "unbuildable") throw std::runtime_error("no compiler");
    const std::lock_guard lock(mutex_);
    return {kernel_, &engines_.emplace(tag, EngineInfo{tag, "", "1"}).first->second};
  }

  Verdict check(const Built& built) override { return {built.engine->name == "wrong" ? "it is off" : ""}; }

  std::function<double()> sampler(const Built& built) override {
    return [this, tag = built.engine->name] { return std::stod(tag) * 1e-3 * (++samples < slow_until ? 1.15 : 1); };
  }

  int samples = 0, slow_until = 0;

 private:
  static std::shared_ptr<const Kernel> any_kernel() {
    const Catalogue catalogue(host().engines(false).engines, parse_problem("gemm m=1 n=1 k=1"), false);
    return catalogue.build(catalogue.list().front()).kernel;
  }

  std::shared_ptr<const Kernel> kernel_ = any_kernel();
  std::mutex mutex_;
  std::map<std::string, EngineInfo> engines_;
};

std::vector<Measurement> measured(ScriptedRunner& runner, const std::vector<std::string>& tags) {
  Measurer measurer([&](const std::string& tag) { return runner.build(tag); }, runner,
                    {Sampling::race, [](int64_t count, const auto& task) { host().host_parallel(count, task); }});
  measurer.measure(tags);
  measurer.run_final();
  return measurer.results();
}

TEST(Measurer, ReturnsOneResultForEachInputInOrder) {
  ScriptedRunner runner;
  const std::vector<Measurement> results = measured(runner, {"3", "unbuildable", "wrong", "untimeable", "2"});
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

TEST(Measurer, TheFastestWinsThoughTheMachineWasSlowInItsHeat) {
  std::vector<std::string> tags{"1"};
  for (int i = 0; i < 29; ++i) tags.push_back(std::to_string(1.03 + 0.001 * i));
  for (int slow_until = 0; slow_until < 200; slow_until += 7) {
    ScriptedRunner runner;
    runner.slow_until = slow_until;
    EXPECT_EQ(std::ranges::min(measured(runner, tags), {}, &Measurement::seconds).tag, "1") << slow_until;
  }
}

}  // namespace
}  // namespace hone::impl
