// The option `denormals`, and the floating-point state of the threads that take part in a run.
#include <cfenv>
#include <numeric>
#include <set>
#include <thread>

#include "backends/cpu/cpu_device.h"
#include "backends/cpu/machine/float_state.h"
#include "base/cancellation.h"
#include "base/stopwatch.h"
#include "ops/text.h"
#include "plan/planning.h"
#include "support/conformance.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

using cpu::FloatScope;
using cpu::FloatState;

// The bits of 2^-140, which is subnormal. Results are compared as bits too, since a thread that flushes takes it for 0.
constexpr uint32_t kTinyBits = 1 << 9;
constexpr int64_t kSubnormalRows = 600, kSubnormalColumns = 64, kSubnormalDepth = 32;

std::string subnormal_product(const std::string& rows = std::to_string(kSubnormalRows)) {
  return fmt::format("gemm m={} n={} k={} const=b", rows, kSubnormalColumns, kSubnormalDepth);
}

Plan subnormal_plan(const std::shared_ptr<Context>& context, const std::string& problem, const std::string& options) {
  Plan plan = make_plan(context, parse_problem(problem), plan_options(context->options, options)).plan;
  plan.set_constant(uid::b, std::vector(kSubnormalColumns * kSubnormalDepth, kTinyBits).data());
  return plan;
}

// The distinct bits in the product of ones with subnormal weights.
std::set<uint32_t> sums_of_subnormals(const Plan& plan, hone_parallel_for* threads = nullptr,
                                      int64_t rows = kSubnormalRows) {
  std::vector<float> a(rows * kSubnormalDepth, 1);
  std::vector<uint32_t> d(rows * kSubnormalColumns, 1);
  const Buffer workspace(host(), plan.workspace_size());
  plan.execute(std::array<hone_binding, 2>{{{uid::a, a.data(), 0}, {uid::d, d.data(), 0}}}, workspace.data(), threads);
  return {d.begin(), d.end()};
}

const std::set<uint32_t> kKeptSums{kTinyBits * kSubnormalDepth}, kFlushedSums{0};

TEST(Denormals, AreKeptUnlessAPlanOrItsContextOrTheEnvironmentSaysFlush) {
  const auto context = std::make_shared<Context>("db=none threads=3");
  const auto sums = [](const std::shared_ptr<Context>& on, const std::string& options) {
    return sums_of_subnormals(subnormal_plan(on, subnormal_product(), options));
  };
  EXPECT_EQ(sums(context, ""), kKeptSums);
  EXPECT_EQ(sums(context, "denormals=flush"), kFlushedSums);
  EXPECT_EQ(sums(context, "denormals=flush mode=tune max_plans=1"), kFlushedSums);
  EXPECT_EQ(sums(context, "mode=frozen"), kKeptSums) << "one stored plan serves both";
  EXPECT_EQ(sums(context, "denormals=flush mode=frozen"), kFlushedSums);
  EXPECT_EQ(sums(std::make_shared<Context>("db=none denormals=flush"), ""), kFlushedSums);
  EXPECT_THAT([&] { sums(context, "denormals=zero"); }, Fails(Status::invalid, "expected one of keep"));
  const Variable variable("HONE_OPTIONS", "denormals=flush");
  EXPECT_EQ(sums(context, "denormals=keep"), kFlushedSums);
}

TEST(Denormals, AReshapedPlanTreatsThemAsItsRangeDoes) {
  const auto context = std::make_shared<Context>("db=none threads=2");
  const auto sums = [&](const std::string& options) {
    const Plan ranged = subnormal_plan(context, subnormal_product("1..1000"), options);
    return sums_of_subnormals(ranged.reshape(fmt::format("m={}", kSubnormalRows)));
  };
  EXPECT_EQ(sums(""), kKeptSums);
  EXPECT_EQ(sums("denormals=flush"), kFlushedSums);
}

TEST(Denormals, AreKeptThoughTheHostFlushesAndThePoolHasInheritedThat) {
  const FloatScope hosts(Denormals::flush);
  const auto context = std::make_shared<Context>("db=none threads=3");
  const Plan plan = subnormal_plan(context, subnormal_product(), "");
  for (int run = 0; run < 20; ++run) EXPECT_EQ(sums_of_subnormals(plan), kKeptSums);
  EXPECT_EQ(FloatState::current().control, FloatState::control_for(Denormals::flush));
}

// It starts a thread for each task, as OpenMP does for its first loop, and notes their states before and after.
struct StartingThreads {
  static void run(void* self, int64_t count, void (*task)(void*, int64_t), void* data) {
    for (int64_t i = 0; i < count; ++i) {
      std::thread([&] {
        auto& noted = static_cast<StartingThreads*>(self)->states;
        noted.push_back(FloatState::current());
        task(data, i);
        noted.push_back(FloatState::current());
      }).join();
    }
  }

  std::vector<FloatState> states;
};

TEST(Denormals, HoldOnTheCallersThreadsWhichAllKeepTheirState) {
  const auto context = std::make_shared<Context>("db=none threads=3");
  for (const Denormals hosts : {Denormals::keep, Denormals::flush}) {
    const bool flushes = hosts == Denormals::keep;
    const Plan plan = subnormal_plan(context, subnormal_product(), flushes ? "denormals=flush" : "");
    const FloatScope scope(hosts);
    std::fesetround(FE_UPWARD);
    std::feclearexcept(FE_ALL_EXCEPT);
    const FloatState before = FloatState::current();
    StartingThreads threads;
    hone_parallel_for parallel_for{};
    parallel_for.run = StartingThreads::run;
    parallel_for.self = &threads;
    EXPECT_EQ(sums_of_subnormals(plan, &parallel_for), flushes ? kFlushedSums : kKeptSums);
    EXPECT_EQ(FloatState::current(), before);
    EXPECT_THAT(threads.states, ::testing::AllOf(::testing::SizeIs(::testing::Ge(4)), ::testing::Each(before)));
  }
}

TEST(Denormals, ACancelledRunLeavesTheStateAsItWas) {
  const auto context = std::make_shared<Context>("db=none threads=2");
  constexpr int64_t kRows = 5000;  // More than one task can have, since a run is cancelled only between tasks.
  const Plan plan = subnormal_plan(context, subnormal_product(std::to_string(kRows)), "denormals=flush");
  const uint64_t before = FloatState::current().control;
  const auto run_for_long = [&] {
    for (const Stopwatch watch; watch.seconds() < 60;) sums_of_subnormals(plan, nullptr, kRows);
  };
  EXPECT_FALSE(Cancellation::run([] { return true; }, run_for_long));
  EXPECT_EQ(FloatState::current().control, before);
}

TEST(Denormals, ThoseOfF16SurviveFlushing) {
  constexpr int64_t kCodes = 0x800;  // The subnormal numbers, and the least normal ones.
  std::vector<uint16_t> codes(kCodes), result(kCodes);
  std::iota(codes.begin(), codes.end(), 0);
  uint16_t one = 0x3C00;
  const Problem problem = parse_problem(fmt::format("gemm m=1 n={} k=1 dtype=f16", kCodes));
  for (const cpu::Machine& machine : every_machine(1)) {
    const auto device = cpu::make_device(machine);
    const Catalogue catalogue(device->engines(false).engines, problem, false);
    const Built built = catalogue.build(catalogue.list().front());
    const Buffer workspace(*device, built.kernel->workspace_size());
    Launch launch{.workspace = {workspace.data()}, .denormals = Denormals::flush};
    launch.tensors[uid::a] = {&one};
    launch.tensors[uid::b] = {codes.data()};
    launch.tensors[uid::d] = {result.data()};
    std::ranges::fill(result, 0);
    built.kernel->run(launch);
    EXPECT_EQ(result, codes) << device->fingerprint();
  }
  const FloatScope scope(Denormals::flush);
  EXPECT_EQ(load_part(Type::f16, codes.data(), 3), 0x3p-24);
}

}  // namespace
}  // namespace hone::impl
