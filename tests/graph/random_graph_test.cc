// Plans for random graphs against the references. $HONE_TEST_SEED is the first seed, for a hunt with new graphs.
#include <gtest/gtest.h>

#include <cstdlib>

#include "backends/cpu/cpu_device.h"
#include "graph/graph_check.h"
#include "graph/random_graphs.h"
#include "ops/graph/definition.h"
#include "plan/context.h"
#include "support/conformance.h"

namespace hone::impl {
namespace {

uint64_t first_graph_seed() {
  const char* text = std::getenv("HONE_TEST_SEED");
  return text != nullptr ? std::stoull(text) : 0;
}

std::vector<std::shared_ptr<Context>> context_for_every_machine() {
  std::vector<std::shared_ptr<Context>> contexts;
  for (const cpu::Machine& machine : every_machine(2))
    contexts.push_back(std::make_shared<Context>("db=none mode=heuristic", cpu::make_device(machine)));
  return contexts;
}

GraphCheckOptions check_options_for(uint64_t seed) {
  return {.seed = seed, .extreme = seed % 4 == 3, .misaligned = seed % 3 == 2};
}

// A tolerance that has grown too wide would let anything pass, so most of a typical graph must be decided.
class DecidedShare {
 public:
  void add(const GraphVerdict& verdict) {
    if (verdict.elements > 0) sum_ += double(verdict.decided) / double(verdict.elements), count_ += 1;
  }
  double mean() const { return count_ > 0 ? sum_ / count_ : 1; }

 private:
  double sum_ = 0, count_ = 0;
};

TEST(RandomGraphs, EachOperationIsRightOnEveryInstructionSet) {
  const auto contexts = context_for_every_machine();
  uint64_t seed = first_graph_seed();
  for (const std::string_view keyword : op_keywords()) {
    DecidedShare decided;
    // Of fewer, one that the reference cannot decide would halve the share.
    const int count = std::max(4, random_count(std::holds_alternative<PointwiseOp>(op_named(keyword)) ? 5 : 15));
    for (int i = 0; i < count; ++i, ++seed) {
      const Graph graph = random_operation(seed, keyword);
      for (const auto& context : contexts) {
        const GraphVerdict verdict = expect_graph_right(context, graph, "", {}, check_options_for(seed));
        if (!verdict.right()) break;
        decided.add(verdict);
      }
    }
    EXPECT_GT(decided.mean(), 0.5) << keyword;
  }
}

TEST(RandomGraphs, AreRightBothFusedAndUnfused) {
  const auto contexts = context_for_every_machine();
  DecidedShare decided;
  for (uint64_t seed = first_graph_seed(); seed < first_graph_seed() + random_count(600); ++seed) {
    const Graph graph = random_graph(seed, {.steps = seed % 8 == 7 ? 16 : 5, .large = seed % 40 == 10});
    const auto& context = contexts[seed % 2 == 0 ? 0 : seed / 2 % contexts.size()];
    for (const char* options : {"fuse=0", "fuse=1"}) {
      const GraphVerdict verdict = expect_graph_right(context, graph, options, {}, check_options_for(seed));
      if (!verdict.right()) break;
      decided.add(verdict);
    }
  }
  EXPECT_GT(decided.mean(), 0.8);
}

}  // namespace
}  // namespace hone::impl
