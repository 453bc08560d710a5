// A failed allocation is an error code, and leaks nothing.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "hone/graph.h"
#include "memory/heap.h"
#include "support/expect.h"

namespace hone {
namespace {

constexpr const char* kProblem = "conv c=8 k=8 in=6x6 filter=3 const=b";
constexpr size_t kChannels = 8, kPixels = 16;

// A program's whole use of hone, which itself allocates nothing. Returns the first status that is not HONE_OK.
hone_status convolve(const char* options, bool& right) {
  static const std::vector<float> kOnes(kChannels * kChannels * 9 * 36, 1);
  std::array<float, kChannels * kPixels> result{};
  const std::array<hone_binding, 2> pack{
      {{HONE_UID_A, const_cast<float*>(kOnes.data()), 0}, {HONE_UID_D, result.data(), 0}}};
  hone_context* context = nullptr;
  hone_plan* plan = nullptr;
  void* workspace = nullptr;
  hone_status status = hone_context_create(options, &context);
  if (status == HONE_OK) status = hone_plan_create(context, kProblem, nullptr, &plan);
  if (status == HONE_OK) status = hone_plan_set_constant(plan, HONE_UID_B, kOnes.data());
  if (status == HONE_OK) status = hone_malloc(context, hone_plan_workspace_size(plan), &workspace);
  if (status == HONE_OK) status = hone_plan_execute(plan, pack.data(), pack.size(), workspace);
  hone_free(context, workspace);
  hone_plan_destroy(plan);
  hone_context_destroy(context);
  right = std::ranges::all_of(result, [](float sum) { return sum == 9 * kChannels; });
  return status;
}

// The same with a graph, which is built, planned for a range of batches, and reshaped.
hone_status run_graph(const char* options, bool& right) {
  constexpr const char* kStart =
      "graph\nsize n=1..4\nx = input shape=n,8,6,6 uid=1\nw = constant shape=8,8,3,3 uid=2\n"
      "m = global_max_pool x\noutput m uid=4";
  static const std::vector<float> kOnes(kChannels * kChannels * 9, 1);
  std::array<float, kChannels> result{}, largest{};
  const std::array<hone_binding, 3> pack{
      {{1, const_cast<float*>(kOnes.data()), 0}, {3, result.data(), 0}, {4, largest.data(), 0}}};
  hone_context* context = nullptr;
  hone_graph* graph = nullptr;
  std::array<const hone_tensor*, 2> operands{};
  const hone_tensor *sums = nullptr, *means = nullptr;
  hone_plan *ranged = nullptr, *plan = nullptr;
  void* workspace = nullptr;
  hone_status status = hone_context_create(options, &context);
  if (status == HONE_OK) status = hone_graph_create(kStart, &graph);
  if (status == HONE_OK) status = hone_graph_find(graph, "x", &operands.front());
  if (status == HONE_OK) status = hone_graph_find(graph, "w", &operands.back());
  if (status == HONE_OK) status = hone_graph_add(graph, "sums", "conv", operands.data(), 2, nullptr, &sums);
  if (status == HONE_OK) status = hone_graph_add(graph, nullptr, "global_average_pool", &sums, 1, nullptr, &means);
  if (status == HONE_OK) status = hone_graph_add_output(graph, means, "uid=3", nullptr);
  if (status == HONE_OK) status = hone_graph_plan(context, graph, nullptr, &ranged);
  if (status == HONE_OK) status = hone_plan_set_constant(ranged, 2, kOnes.data());
  if (status == HONE_OK) status = hone_plan_reshape(ranged, "n=1", &plan);
  if (status == HONE_OK) status = hone_malloc(context, hone_plan_workspace_size(plan), &workspace);
  if (status == HONE_OK) status = hone_plan_execute(plan, pack.data(), pack.size(), workspace);
  hone_free(context, workspace);
  hone_plan_destroy(plan);
  hone_plan_destroy(ranged);
  hone_graph_destroy(graph);
  hone_context_destroy(context);
  right = std::ranges::all_of(result, [](float mean) { return std::abs(mean - 9 * kChannels) < 1e-3; });
  return status;
}

int64_t sample_of(int usual) {
  const char* text = std::getenv("HONE_TEST_ROUNDS");
  return text != nullptr ? int64_t(usual * std::stod(text)) + 1 : usual;
}

class FailedAllocation : public ::testing::Test {
 protected:
  void SetUp() override {
    hone_set_log_callback([](void*, int, const char*) {}, nullptr);
  }

  // Fails each allocation in turn, or an even sample of `most`: once alone, and once with all that follow.
  void sweep(
      const std::string& more_options, int64_t most, const std::function<void()>& reset = [] {}) const {
    const std::string options = "threads=2 sampling=once max_plans=2 db=" + store + ' ' + more_options;
    bool right = false;
    int64_t count = 0;
    for (int run = 0; run < 2; ++run) {  // The first makes what lasts as long as the process.
      reset();
      const int64_t before = heap::allocations();
      ASSERT_EQ(program(options.c_str(), right), HONE_OK) << hone_last_error();
      count = heap::allocations() - before;
    }
    int64_t errors = 0, tried = 0;
    int64_t blocks = heap::live_blocks();
    for (int64_t successes = 0; successes < count; successes += 1 + count / most, ++tried) {
      for (const int64_t failures : {1, INT32_MAX}) {
        const auto attempt = [&] {
          reset();
          heap::fail_after(successes, failures);
          const hone_status result = program(options.c_str(), right);
          heap::stop_failing();
          return result;
        };
        hone_status status = attempt();
        // A failure can lead to another candidate, whose generated code is then cached. A leak would grow again.
        if (heap::live_blocks() > blocks + kLastError) {
          blocks = heap::live_blocks() - kLastError;
          status = attempt();
        }
        const char* message = status == HONE_OK ? "" : hone_last_error();
        errors += status == HONE_OUT_OF_MEMORY ? 1 : 0;
        ASSERT_TRUE(status == HONE_OK ? right : status == HONE_OUT_OF_MEMORY)
            << "status " << status << " at allocation " << successes << ": " << message;
        ASSERT_LE(heap::live_blocks(), blocks + kLastError) << "a leak at allocation " << successes;
      }
    }
    EXPECT_GT(errors, tried / 2);
    std::printf("%ld of %ld allocations were failed\n", tried, count);
  }

  static constexpr int64_t kLastError = 1;  // The block that holds its message.
  decltype(&convolve) program = convolve;
  TemporaryFolder folder;
  std::string store = folder / "plans.db";
};

TEST_F(FailedAllocation, WhilePlanningByTheModel) { sweep("mode=heuristic", 2000); }

TEST_F(FailedAllocation, WhileBuildingPlanningAndRunningAGraph) {
  program = run_graph;
  sweep("mode=heuristic", sample_of(400));
}

TEST_F(FailedAllocation, WhileLookingUp) {
  bool right = false;
  ASSERT_EQ(convolve(("threads=2 sampling=once max_plans=2 mode=tune db=" + store).c_str(), right), HONE_OK);
  sweep("mode=frozen", 2000);
}

TEST_F(FailedAllocation, DoesNotLoseTheBaseStore) {
  bool right = false;
  ASSERT_EQ(convolve(("threads=2 sampling=once max_plans=2 mode=tune db=" + store).c_str(), right), HONE_OK);
  const std::string options = "threads=2 mode=frozen db=none base_db=" + store;
  bool failed = true;
  for (int64_t successes = 0; failed; ++successes) {
    hone_context* context = nullptr;
    ASSERT_EQ(hone_context_create(options.c_str(), &context), HONE_OK);
    const auto plan = [&] {
      hone_plan* made = nullptr;
      const hone_status status = hone_plan_create(context, kProblem, nullptr, &made);
      hone_plan_destroy(made);
      return status;
    };
    heap::fail_after(successes, 1);
    plan();
    failed = heap::stop_failing();
    ASSERT_EQ(plan(), HONE_OK) << "at allocation " << successes;
    hone_context_destroy(context);
  }
}

TEST_F(FailedAllocation, WhileTuning) {
  sweep("mode=tune", sample_of(500), [&] { std::remove(store.c_str()); });
}

TEST_F(FailedAllocation, WhileTuningInAWorker) { sweep("mode=retune isolate=1 db=none", sample_of(100)); }

}  // namespace
}  // namespace hone
