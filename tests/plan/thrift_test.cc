// A candidate must earn the bytes of its packed constant.
#include "plan/thrift.h"

#include <gmock/gmock.h>

#include "base/fail.h"
#include "ops/graph/text.h"
#include "ops/text.h"
#include "plan/graph/graph_plan.h"
#include "plan/planning.h"

namespace hone::impl {
namespace {

class Thrifty : public ::testing::Test {
 protected:
  Options options(const std::string& text) const { return plan_options(context_->options, text); }
  Plan plan(const Problem& problem, const std::string& text) const {
    return make_plan(context_, problem, options(text)).plan;
  }

  // Stores a time for each engine's default.
  void store(const Problem& problem, const std::vector<std::pair<std::string, double>>& times) const {
    Record record;
    for (const auto& [engine, seconds] : times) {
      const std::string tag = plan(problem, "mode=heuristic engines=" + engine).measurement().tag;
      const std::string version = catalogue_for_tag(*context_->device, problem, tag).info(0).version;
      record.ranking.push_back({.tag = tag, .outcome = Outcome::ok, .seconds = seconds, .version = version});
    }
    context_->store.update(store_key(problem, *context_->device, context_->options),
                           [&](const Record&) { return record; });
  }

  static std::string engine(const Plan& chosen) { return std::string(engine_of(chosen.measurement().tag)); }

  const std::shared_ptr<Context> context_ = std::make_shared<Context>("db=none threads=2");
  const std::string layer_ = "conv c=64 k=64 in=24x24 filter=3 pad=1";
};

TEST_F(Thrifty, ANearTieInTheStoreGoesToTheLeanerPlan) {
  const Problem constant = parse_problem(layer_ + " const=b"), varying = parse_problem(layer_);
  store(constant, {{"winograd", 1}, {"implicit", 1.02}});
  EXPECT_EQ(engine(plan(constant, "mode=frozen")), "implicit");
  EXPECT_EQ(engine(plan(constant, "mode=frozen exclude=implicit")), "winograd");
  EXPECT_EQ(engine(plan(parse_problem("conv c=64 k=64 in=25x25 filter=3 pad=1 const=b"), "mode=cached")), "implicit");
  store(constant, {{"winograd", 1}, {"implicit", 1.06}});
  EXPECT_EQ(engine(plan(constant, "mode=frozen")), "winograd");
  store(varying, {{"winograd", 1}, {"implicit", 1.02}});
  EXPECT_EQ(engine(plan(varying, "mode=frozen")), "winograd");
}

TEST_F(Thrifty, SoDoesANearTieOfEstimates) {
  const Options usual = options("engines=winograd,implicit");
  const Selector selector(context_, parse_problem(layer_ + " const=b"), usual);
  std::vector<Candidate> defaults = selector.catalogue().defaults(selector.avoiding());
  std::ranges::sort(defaults, {}, &Candidate::engine);
  ASSERT_EQ(defaults.size(), 2);
  for (const auto& [estimate, winner] : {std::pair(1.02, 1), std::pair(1.06, 0)}) {
    defaults[0].estimate = 1, defaults[1].estimate = estimate;
    EXPECT_EQ(selector.thrift().applied_to(defaults).front().engine, winner);
  }
}

TEST_F(Thrifty, AGraphSpendsBytesWhereTheyBuyMostTime) {
  const Graph graph = parse_graph(R"(graph
    x = input shape=1,32,56,56 layout=nhwc
    y = input shape=1,512,8,8 layout=nhwc
    few = constant shape=32,32,3,3
    many = constant shape=512,512,3,3
    early = conv x few pad=1
    late = conv y many pad=1
    output early layout=nhwc
    output late layout=nhwc)");
  for (const Problem& problem : problems_of(graph, *context_->device, options(""))) {
    // That is more than the largest tile must gain by itself, and less than the smallest must in the late layer.
    store(problem, {{"winograd", 1}, {"winograd_lean", 1.06}});
    EXPECT_EQ(engine(plan(problem, "mode=frozen")), "winograd");
  }
  const GraphPlan whole(context_, graph, options("mode=frozen"));
  for (const StepSummary& step : whole.steps())
    EXPECT_EQ(engine(*step.plan), step.name == "early" ? "winograd" : "winograd_lean");
  EXPECT_EQ(whole.steps().size(), 2);
}

TEST_F(Thrifty, ADeepGraphLeavesOutTheTilesThatRoundWorst) {
  const auto growth_in_chain = [&](int layers, const std::string& text) {
    std::string lines = "graph\nx0 = input shape=1,32,48,48 layout=nhwc\nw = constant shape=32,32,3,3\n";
    for (int i = 0; i < layers; ++i) lines += fmt::format("x{} = conv x{} w pad=1\n", i + 1, i);
    const Graph graph = parse_graph(lines + fmt::format("output x{} layout=nhwc", layers));
    const Problem problem = problems_of(graph, *context_->device, options("")).at(0);
    const Catalogue catalogue = catalogue_for_tag(*context_->device, problem, "winograd");
    Record record;
    for (const int64_t tile : {6, 4}) {
      const Candidate candidate = catalogue
                                      .descent_from("winograd",
                                                    [&](const Candidate& each) {
                                                      return each.config[1] == tile && each.config[2] == tile &&
                                                             (catalogue.notes(each) & kFastMath) == 0;
                                                    })
                                      .at(0);
      record.ranking.push_back({.tag = catalogue.tag(candidate),
                                .outcome = Outcome::ok,
                                .seconds = 1 / double(tile),
                                .version = catalogue.info(0).version});
    }
    context_->store.update(store_key(problem, *context_->device, context_->options),
                           [&](const Record&) { return record; });
    const GraphPlan whole(context_, graph, options("mode=frozen " + text));
    const Measurement& chosen = whole.steps().at(0).plan->measurement();
    return (chosen.notes & kWinograd) == 0 ? 1.0 : catalogue.error_growth(catalogue.find(chosen.tag).value());
  };
  EXPECT_NEAR(growth_in_chain(32, ""), 36, 1);
  EXPECT_NEAR(growth_in_chain(33, ""), 9, 1);
  EXPECT_NEAR(growth_in_chain(33, "max_error_growth=40"), 36, 1);
  EXPECT_EQ(growth_in_chain(33, "max_error_growth=1"), 1);  // None that was measured, and yet no miss.
}

TEST_F(Thrifty, EverySearchTriesWhatDeepGraphsWouldTake) {
  const Problem problem = parse_problem("conv c=64 k=64 in=60x60 filter=3 pad=1 const=b");
  for (const std::string name : {"winograd", "winograd_lean"}) {
    const Options any = options("engines=" + name), deep = options("max_error_growth=14 engines=" + name);
    const Selector unbounded(context_, problem, any), bounded(context_, problem, deep);
    const std::vector<Candidate> all = bounded.catalogue().list();
    EXPECT_THAT(Search(unbounded.catalogue(), Strategy::guided, unbounded.avoiding()).next({}),
                ::testing::Contains(bounded.catalogue().tag(*std::ranges::find_if(all, bounded.avoiding()))));
  }
}

TEST_F(Thrifty, TheLeanWinogradEngineHoldsOnlyTheTaps) {
  const Problem problem = parse_problem(layer_ + " const=b");
  EXPECT_EQ(plan(problem, "engines=winograd_lean").kernel().constant_size(uid::b), sizeof(float) * 64 * 64 * 9);
}

}  // namespace
}  // namespace hone::impl
