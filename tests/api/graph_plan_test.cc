// The plan of a graph has all that the plan of a problem has.

#include "hone/watch.hpp"
#include "support/expect.h"
#include "support/small_cnn.h"

namespace hone {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;

class GraphPlans : public ::testing::Test {
 protected:
  // The descriptions of the steps that are problems.
  static std::vector<std::string> choices(const Plan& plan) {
    std::vector<std::string> all;
    for (const Step& step : plan.steps()) {
      if (!step.problem.empty()) all.push_back(step.description);
    }
    return all;
  }

  TemporaryFolder folder;
  const std::string quick = "threads=2 sampling=once max_plans=2 db=" + folder / "plans.db";
  const Context context{quick};
  SmallCnn net;
};

TEST_F(GraphPlans, MatchPlainLoopsFusedAndUnfused) {
  const Plan fused = net.plan(context), unfused = net.plan(context, "fuse=0");
  net.expect_right(context, fused);
  net.expect_right(context, unfused);
  EXPECT_THAT(fused.steps(), Contains(Field(&Step::operations, "conv+batch_norm+relu")));
  EXPECT_THAT(fused.steps(), Contains(Field(&Step::operations, "conv+add+relu")));
  EXPECT_THAT(unfused.steps(), Contains(Field(&Step::operations, "batch_norm")));
  EXPECT_GT(fused.constant_size(), 0);
}

TEST_F(GraphPlans, HaveEveryMode) {
  EXPECT_THAT([&] { net.plan(context, "mode=frozen"); }, Fails(Status::no_plan, "mode=frozen"));
  for (const auto& [mode, source] : {std::pair{"cached", "heuristic"},
                                     {"tune", "tuned"},
                                     {"tune", "stored"},
                                     {"cached", "stored"},
                                     {"frozen", "stored"},
                                     {"heuristic", "heuristic"},
                                     {"retune", "tuned"}}) {
    const Plan plan = net.plan(context, std::string("max_plans=1000 engines=implicit,gemm mode=") + mode);
    EXPECT_THAT(plan.describe(), HasSubstr(std::string("source=") + source)) << mode;
    EXPECT_EQ(plan.seconds() > 0, std::string(source) != "heuristic") << mode;
    net.expect_right(context, plan);
  }
}

TEST_F(GraphPlans, ShareTheirTunedPartitionsWithOtherGraphsAndWithProblems) {
  const Plan tuned = net.plan(context, "mode=tune");
  const Context later(quick);
  const SmallCnn other_head(2, 2, 7);
  const Plan second = other_head.plan(later);
  EXPECT_THAT(choices(second), ElementsAre(HasSubstr("source=stored"), HasSubstr("source=stored"),
                                           ::testing::Not(HasSubstr("source=stored"))));
  EXPECT_THAT(second.describe(), HasSubstr("source=mixed"));
  other_head.expect_right(later, second);
  for (const Step& step : tuned.steps()) {
    if (step.problem.empty()) continue;
    EXPECT_THAT(step.description, ::testing::StartsWith(Plan(later, step.problem, "mode=frozen").tag() + ' '));
  }
}

TEST_F(GraphPlans, AreRightWhenTheBudgetOrAWatchEndsTheSearch) {
  const Plan unfunded = net.plan(context, "mode=tune budget=0");
  EXPECT_THAT(choices(unfunded), Each(HasSubstr("source=heuristic")));
  net.expect_right(context, unfunded);
  int asked = 0;
  const Watch watch([&] { return ++asked > 0; });
  const Plan stopped = net.plan(context, "mode=tune");
  EXPECT_GT(asked, 0);
  EXPECT_THAT(choices(stopped), Contains(HasSubstr("source=heuristic")));
  net.expect_right(context, stopped);
}

TEST_F(GraphPlans, ServeEverySizeOfARangeFromOneSetOfConstants) {
  SmallCnn ranged(1, 6);
  Plan plan(context, ranged.graph);
  const Plan early = plan.reshape("batch=3");
  ranged.set_constants(plan);
  ranged.expect_right(context, early, 3);
  for (int64_t batch = 1; batch <= 6; ++batch) {
    const Plan sized = plan.reshape(plan.sizes_for({{ranged.input, {batch, 3, 8, 8}}}));
    EXPECT_LE(sized.workspace_size(), plan.workspace_size());
    EXPECT_EQ(sized.constant_size(), plan.constant_size());
    EXPECT_EQ(sized.ports().back().bytes, batch * SmallCnn::kClasses * sizeof(float));
    ranged.expect_right(context, sized, batch);
  }
  EXPECT_TRUE(plan.has_ranges() && !early.has_ranges());
  EXPECT_THAT(plan.steps(), Contains(Field(&Step::problem, HasSubstr("..6"))));
  EXPECT_THAT([&] { plan.reshape("batch=7"); }, Fails(Status::invalid, "batch=7: expected a whole number from 1 to 6"));
  EXPECT_THAT([&] { plan.reshape("tokens=2"); }, Fails(Status::invalid, "tokens"));
  EXPECT_THAT([&] { ranged.expect_right(context, plan, 6); }, Fails(Status::invalid, "reshape"));
}

TEST_F(GraphPlans, TakeAConstantAgain) {
  SmallCnn ranged(1, 4);
  Plan plan = ranged.plan(context);
  const Plan sized = plan.reshape("batch=2");
  for (auto& [name, values] : ranged.weights) {  // Some are folded into a filter, some packed, and some only kept.
    SCOPED_TRACE(name);
    std::ranges::reverse(values);
    std::vector<float> lent = values;
    plan.set_constant(ranged.graph.tensor(name).uid(), lent.data());
    std::ranges::fill(lent, NAN);
    ranged.expect_right(context, sized);
  }
}

TEST_F(GraphPlans, ShareTheirConstantsWithAnotherFormOfTheNetwork) {
  SmallCnn ranged(1, 6), fixed(3, 3);
  Plan first(context, ranged.graph);
  EXPECT_THAT([&] { Plan(fixed.graph, "", first); }, Fails(Status::invalid, "was never set"));
  ranged.set_constants(first);
  Plan second(fixed.graph, "mode=tune", first);
  fixed.set_constants(second);
  EXPECT_EQ(second.constant_size(), 0);
  EXPECT_THAT([&] { ranged.set_constants(first); }, Fails(Status::invalid, "cannot be set again"));
  first = Plan(context, net.graph);
  fixed.expect_right(context, second, 3);
}

TEST_F(GraphPlans, FindSizesFromShapes) {
  const Graph graph(R"(graph
    size past=0..100
    size tokens=1..50
    size height=1..99
    cache = input shape=past+tokens,4 uid=1
    x = input shape=2*tokens,50-tokens uid=2
    half = input shape=(height+1)/2 uid=3
    whole = input shape=height uid=4
    output cache uid=5
  )");
  const Plan plan(context, graph);
  EXPECT_EQ(plan.sizes_for({{1, {30, 4}}, {2, {14, 43}}, {4, {9}}}), "past=23 tokens=7 height=9");
  const auto fails = [&](const std::vector<BoundShape>& shapes, const std::string& text) {
    EXPECT_THAT([&] { plan.sizes_for(shapes); }, Fails(Status::invalid, text));
  };
  fails({{1, {30, 4}}, {2, {14, 43}}, {3, {5}}}, "which of height=9..10 is meant");
  fails({{2, {15, 43}}}, "x: its shape is (15,43), expected (2*tokens,");
  fails({{2, {14, 42}}}, "x: its shape is (14,42)");
  fails({{2, {14, 43}}, {1, {6, 4}}}, "cache: its shape is (6,4)");
  fails({{1, {30, 5}}}, "cache: its shape is (30,5)");
  fails({{1, {30}}}, "cache: its shape is (30)");
  fails({{9, {30}}}, "uid 9");
}

TEST_F(GraphPlans, RunOnTheCallersThreads) {
  int64_t tasks = 0;
  hone_parallel_for backwards{[](void* self, int64_t count, void (*task)(void*, int64_t), void* data) {
                                *static_cast<int64_t*>(self) += count;
                                while (count > 0) task(data, --count);
                              },
                              &tasks};
  const SmallCnn large(64, 64);
  large.expect_right(context, large.plan(context), 64, &backwards);
  EXPECT_GT(tasks, 1);
}

TEST_F(GraphPlans, OutliveTheirGraphTheirContextAndThePlanWithTheRanges) {
  const SmallCnn twin(1, 4);
  const Plan sized = SmallCnn(1, 4).plan(Context("db=none threads=2")).reshape("batch=3");
  twin.expect_right(context, sized, 3);
  EXPECT_THAT(sized.steps(), Contains(Field(&Step::description, HasSubstr("source="))));
}

TEST_F(GraphPlans, DoNotSeeWhatIsAddedLater) {
  const Plan plan = net.plan(context);
  net.graph.output(net.graph.relu(net.graph.input("late", {3})));
  net.expect_right(context, plan);
}

TEST_F(GraphPlans, NameTheTensorOfABadPack) {
  Plan plan(context, net.graph);
  const Buffer workspace(context, plan.workspace_size());
  std::vector<float> x(2 * SmallCnn::kImage), y(2 * SmallCnn::kClasses);
  const Binding in{net.input, x.data()}, out{net.output, y.data()};
  const auto fails = [&](const std::vector<Binding>& bindings, const std::string& text) {
    EXPECT_THAT([&] { plan.execute(VariantPack(bindings, workspace.data())); }, Fails(Status::invalid, text));
  };
  for (const auto& [name, values] : net.weights) {
    if (name != "mean") plan.set_constant(net.graph.tensor(name).uid(), values.data());
  }
  fails({in, out}, "mean");
  net.set_constants(plan);
  fails({in}, "logits");
  fails({out}, "'x'");
  fails({in, in, out}, "'x'");
  fails({in, out, {99, x.data()}}, "99");
  fails({in, out, {net.graph.tensor("w2").uid(), x.data()}}, "w2");
  fails({{net.input, nullptr}, out}, "'x'");
  fails({{net.input, x.data(), 1}, out}, "'x'");
  fails({in, {net.output, &x[5]}}, "logits");
  fails({in, {net.output, workspace.data()}}, "logits");
  EXPECT_THAT([&] { plan.execute({in, out}); }, Fails(Status::invalid, "workspace"));
  EXPECT_THAT([&] { plan.set_constant(net.input, x.data()); }, Fails(Status::invalid, "'x'"));
  EXPECT_THAT([&] { plan.set_constant(99, x.data()); }, Fails(Status::invalid, "99"));
  EXPECT_THAT([&] { plan.set_constant(net.graph.tensor("w2").uid(), nullptr); }, Fails(Status::invalid, "w2"));
  net.expect_right(context, plan);
}

TEST_F(GraphPlans, RefuseWhatNeedsTheOtherKindOfPlan) {
  Plan graph(context, net.graph), single(context, "gemm m=1 n=1 k=1 const=b");
  const auto needs_a_problem = Fails(Status::invalid, "needs the plan of one problem");
  const auto needs_a_graph = Fails(Status::invalid, "needs the plan of a graph");
  EXPECT_THAT([&] { graph.problem(); }, needs_a_problem);
  EXPECT_THAT([&] { graph.share_constant(single); }, needs_a_problem);
  EXPECT_THAT([&] { single.share_constant(graph); }, needs_a_problem);
  EXPECT_THAT([&] { Plan(context, "gemm m=2 n=1 k=1 const=b", "", graph); }, needs_a_problem);
  EXPECT_THAT([&] { widen(context, "gemm m=1..2 n=1 k=1 const=b", "", graph); }, needs_a_problem);
  EXPECT_THAT([&] { Plan(net.graph, "", single); }, needs_a_graph);
  EXPECT_THAT([&] { single.steps(); }, needs_a_graph);
  EXPECT_THAT([&] { single.ports(); }, needs_a_graph);
  EXPECT_THAT([&] { single.sizes_for({}); }, needs_a_graph);
  EXPECT_EQ(graph.tag(), "graph");
}

}  // namespace
}  // namespace hone
