// A family's default, which is found without listing its space, and the identity of candidates.
#include <set>

#include "backends/cpu/cpu_device.h"
#include "engine/descent.h"
#include "ops/text.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "tune/search/search.h"

namespace hone::impl {
namespace {

constexpr auto kAnything = [](const auto& /*candidate*/) { return true; };

TEST(Defaults, AreNearlyTheBestThatTheCostModelKnows) {
  RandomProblems problems(5, 4e9);
  for (const int threads : {2, 16}) {
    const auto device = cpu::make_device(every_machine(threads).back());
    double sum = 0;
    const int count = random_count(60);
    for (int i = 0; i < count; ++i) {
      const Problem problem = problems.next(false);
      const Catalogue catalogue(device->engines(false).engines, problem, problem.const_b);
      const double ratio =
          (catalogue.defaults(kAnything).at(0).estimate + 1e-9) / (catalogue.list().at(0).estimate + 1e-9);
      EXPECT_LT(ratio, 1.1) << canonical_text(problem);
      sum += ratio;
    }
    EXPECT_LT(sum / count, 1.01);
  }
}

TEST(Defaults, TakeFewRowsThroughColdWeightsInOneBlock) {
  const auto device = cpu::make_device(every_machine(2).front());
  const Catalogue catalogue(device->engines(false).engines, parse_problem("gemm m=40 n=384 k=384 const=b"), true);
  EXPECT_THAT(catalogue.tag(catalogue.defaults(kAnything).at(0)), ::testing::HasSubstr("rows=40,"));
}

TEST(Defaults, DoNotTakeEachGroupThroughAnImageThatLeavesTheCache) {
  const auto device = cpu::make_device(every_machine(2).front());
  const Problem problem = parse_problem("conv c=256 k=256 groups=32 in=56x56 filter=3 stride=2 pad=1 const=b");
  const Catalogue catalogue(device->engines(false).engines, problem, true);
  EXPECT_THAT(catalogue.tag(catalogue.defaults(kAnything).at(0)), ::testing::Not(::testing::HasSubstr("rows=784")));
}

TEST(Descent, ChangesTwoKnobsWhereOneWouldNotHelpAndKeepsToWhatIsAdmitted) {
  const KnobSpace space({{"a", {1, 2, 3}}, {"b", {1, 2, 3}}});
  const auto diagonal = [](const Config& c) { return c[0] == c[1] ? std::optional(1.0 / double(c[0])) : std::nullopt; };
  EXPECT_EQ(descend(space, {1, 1}, {diagonal, kAnything}).back().config, (Config{3, 3}));
  EXPECT_EQ(descend(space, {1, 2}, {diagonal, [](const Config& c) { return c[0] < 3; }}).back().config, (Config{2, 2}));
  EXPECT_TRUE(descend(space, {1, 1}, {diagonal, [](const Config& /*c*/) { return false; }}).empty());
}

// The model prices neither knob, and `alias` changes nothing in the kernel.
class UnpricedEngine final : public Engine {
 public:
  const EngineInfo& info() const override { return info_; }
  std::unique_ptr<Family> family(const Problem& /*problem*/) const override { return std::make_unique<Unpriced>(); }

 private:
  struct Unpriced final : Family {
    const KnobSpace& space() const override { return knobs; }
    std::optional<double> estimate(const Config& /*config*/, bool /*cold*/) const override { return 1e-3; }
    Description describe(const Config& config) const override { return {config[0]}; }
    std::unique_ptr<Kernel> build(const Config& /*config*/) const override { return nullptr; }

    KnobSpace knobs{{{"unroll", {1, 2, 4}}, {"alias", {0, 1}}}};
  };

  EngineInfo info_{"e", "", "1"};
};

TEST(Candidates, AreToldApartByTheirDescriptionsAndNotTheirEstimates) {
  const UnpricedEngine engine;
  const Engine* engines = &engine;
  const Catalogue catalogue({&engines, 1}, parse_problem("gemm m=1 n=1 k=1"), false);
  EXPECT_EQ(catalogue.list().size(), 3);
  std::multiset<int64_t> unrolls;
  for (const std::string& tag : Search(catalogue, Strategy::guided, kAnything).next({}))
    unrolls.insert(catalogue.find(tag)->config[0]);
  EXPECT_THAT(unrolls, ::testing::ElementsAre(1, 2, 4));
}

TEST(Search, RefinesOnlyItsLeaderAndThenCombinesWhatHelped) {
  if (!cpu::has_generator(every_machine(1).front().isa)) GTEST_SKIP() << "portable kernels have no knobs that refine";
  const Catalogue catalogue(host().engines(false).engines, parse_problem("gemm m=600 n=512 k=256 const=b"), true);
  const auto refinements = [](const std::string& tag) {
    return std::ranges::count_if(std::array{"order=", "height=", "unroll=", "distance=", "prefetch="},
                                 [&](const char* knob) { return tag.find(knob) != std::string::npos; });
  };
  for (const Candidate& candidate : catalogue.list()) ASSERT_EQ(refinements(catalogue.tag(candidate)), 0);
  // Where `paired` is offered it would lead, and it has no such knobs.
  Search search(catalogue, Strategy::guided,
                [&](const Candidate& each) { return (catalogue.notes(each) & kFastMath) == 0; });
  std::vector<Measurement> results;
  for (auto tags = search.next(results); !tags.empty(); tags = search.next(results)) {
    for (const std::string& tag : tags) {
      const auto factor = [&](const char* word, double gain) { return tag.find(word) != std::string::npos ? gain : 1; };
      results.push_back({tag, Outcome::ok});
      results.back().seconds = catalogue.find(tag)->estimate * factor("unroll=2", 0.9) * factor("unroll=8", 0.8) *
                               factor("distance=12", 0.95) * factor("prefetch=0", 1.1) * factor("order=", 1.5) *
                               factor("height=", 1.5);
    }
  }
  EXPECT_THAT(std::ranges::min(results, {}, &Measurement::seconds).tag, ::testing::EndsWith(",unroll=8,distance=12"));
  EXPECT_LT(std::ranges::count_if(results, [&](const Measurement& each) { return refinements(each.tag) > 0; }), 10);
}

}  // namespace
}  // namespace hone::impl
