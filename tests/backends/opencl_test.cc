// The OpenCL back end on the first device there is: PoCL, unless the machine has a GPU.

#include <map>
#include <set>
#include <thread>

#include "backends/gpu/algorithm.h"
#include "backends/gpu/gpu_device.h"
#include "backends/opencl/abilities.h"
#include "backends/opencl/opencl_device.h"
#include "ops/text.h"
#include "plan/planner.h"
#include "support/checks_in_place.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/gpu_cases.h"
#include "support/planted.h"
#include "verify/verifier.h"

namespace hone::impl {
namespace {

std::unique_ptr<Device> open(Cache* binaries = nullptr) { return opencl::make_device("", 0, nullptr, binaries); }

std::vector<StageShape> stages_of(const Plan& plan) {
  return dynamic_cast<const StagedKernel&>(plan.kernel()).stages();
}

TEST(Opencl, EveryEngine) {
  Conformance conformance(open());
  for (const char* text : kGpuCases) conformance.check(parse_problem(text), 0);
  conformance.expect_every_engine_checked();
}

TEST(Opencl, LocalMemoryRoundsAndSplitSums) {
  Conformance conformance(open());
  conformance.check_tag("conv c=24 k=20 in=9x7 filter=3 pad=1 stride=2 bias=1 dtype=f16",
                        "implicit:items=64,rows=2,width=2,vectors=2,depth=8,split=2,b=direct");
  conformance.check_tag("conv n=2 c=16 k=24 in=29x27 filter=3 pad=1 flip=1 beta=1",
                        "winograd:items=0,rows=2,width=8,vectors=3,depth=1,tile=4,rounds=3");
}

TEST(Opencl, ChecksInItsOwnMemory) { expect_checks_in_place(*open()); }

TEST(Opencl, Chunks) {
  Conformance conformance(open());
  for (const auto& [text, tag] : std::span(kChunkCases).first(random_count(1) > 1 ? kChunkCases.size() : 2))
    conformance.check_tag(text, tag);
}

TEST(Opencl, RandomProblems) {
  if (random_count(1) <= 1) GTEST_SKIP() << "compiling takes too long unless HONE_TEST_ROUNDS is above 1";
  Conformance conformance(open());
  RandomProblems problems(11, 3e6);
  for (int i = 0; i < random_count(12); ++i) conformance.check(problems.next(true), 1, false);
}

TEST(Opencl, SumsInHalves) {
  Conformance conformance(open());
  if (!opencl::traits_of(opencl::session_of(conformance.device())).halves) GTEST_SKIP() << "it lacks cl_khr_fp16";
  conformance.check_tag("conv c=112 k=24 in=9x7 filter=3 pad=1 bias=1 act=relu const=b dtype=f16 acc=f16",
                        "implicit:items=0,rows=4,width=8,vectors=1,depth=4,split=1,sums=f16");
  conformance.check_tag("gemm m=40 n=22 k=2048 beta=1 dtype=f16 acc=f16 out=f32",
                        "gemm:items=64,rows=2,width=2,vectors=2,depth=16,split=2,b=direct,sums=f16");
  conformance.check_tag("conv dir=dgrad c=5 k=16 in=9 filter=3 dtype=f16 acc=f16",
                        "im2col:items=0,rows=2,width=1,vectors=2,depth=1,split=1,b=packed,sums=f16");
}

TEST(Opencl, TimesLeaveOutTheHostsGaps) {
  const auto device = open();
  const opencl::Session& session = opencl::session_of(*device);
  const opencl::Compiled idle = session.compile("kernel void k() {}", "k", "");
  const auto enqueue = [&] { session.enqueue(idle.kernel.get(), {1, 1, 1}, {1, 1, 1}, nullptr); };
  session.time(enqueue);
  constexpr std::chrono::duration<double> kPause(0.5);
  EXPECT_LT(session.time([&] { enqueue(), std::this_thread::sleep_for(kPause), enqueue(); }), kPause.count() / 2);

  const auto nanoseconds = [](const std::vector<opencl::KernelTimes>& all) {
    return 1e9 * opencl::device_seconds(all);
  };
  EXPECT_DOUBLE_EQ(nanoseconds({{1, 10, 20}, {90, 100, 105}}), 15);
  EXPECT_DOUBLE_EQ(nanoseconds({{1, 10, 20}, {2, 23, 28}}), 18) << "that gap is the device's own";
  EXPECT_DOUBLE_EQ(nanoseconds({{1, 10, 20}, {2, 15, 28}, {3, 16, 25}}), 18) << "kernels may overlap";
  EXPECT_DOUBLE_EQ(nanoseconds({}), 1);
}

TEST(Opencl, AKernelWithAFixedWorkGroupRequiresIt) {
  const auto device = open();
  const opencl::Session& session = opencl::session_of(*device);
  const gpu::Setting setting = gpu::setting_of(parse_problem("gemm m=1 n=1 k=256"), opencl::traits_of(session));
  const gpu::Algorithm dot = gpu::dot_algorithm();
  const gpu::Stage stage = gpu::recipe_of(dot, setting, dot.space(setting)->nearest("dot:items=64")).stages.at(0);
  const opencl::Compiled compiled =
      session.compile(gpu::source_of(stage, gpu::kernel_source("portable.cl")), gpu::kernel_name(stage.kind), "");
  EXPECT_EQ(session.shape_of(compiled.kernel.get(), "", {}).local, (WorkSize{64, 1, 1}));
}

TEST(Opencl, AsksForCorrectRoundingWhereThereIsSomeAndSaysWhatIsLacking) {
  using ::testing::HasSubstr;
  constexpr cl_device_fp_config kLeast = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN;
  EXPECT_THAT(opencl::build_options(kLeast | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT), HasSubstr("correctly-rounded"));
  EXPECT_THAT(opencl::build_options(kLeast), ::testing::Not(HasSubstr("correctly-rounded")));
  EXPECT_THAT(opencl::shortfalls(kLeast | CL_FP_DENORM), ::testing::ElementsAre(HasSubstr("square roots")));
  EXPECT_THAT(opencl::shortfalls(kLeast | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
              ::testing::ElementsAre(HasSubstr("subnormal")));
}

TEST(Opencl, NothingToSumAndNothingToWrite) {
  Conformance conformance(open());
  for (const char* text : {"conv dir=wgrad n=0 c=3 k=4 in=5 filter=2 beta=2", "gemm m=0 n=4 k=4 reduce=1 const=b"})
    conformance.check_engine(parse_problem(text), std::string_view(text).starts_with("conv") ? "implicit" : "gemm", 0);
}

TEST(Opencl, OnlyIm2colNeedsMoreThanTwiceTheTensors) {
  const auto device = open();
  RandomProblems problems(7, 4e9);
  int recipes = 0;
  for (int i = 0; i < 150; ++i) {
    const Problem problem = problems.next(false);
    const gpu::Traits traits{.is_cpu = i % 2 == 0, .units = 80, .native_width = i % 2 == 0 ? 16 : 1};
    const gpu::Setting setting = gpu::setting_of(problem, traits);
    for (const gpu::Algorithm& algorithm : gpu::portable_algorithms()) {
      const auto space =
          setting.sizes.rows * setting.sizes.taps == 0 || problem.reduce ? std::nullopt : algorithm.space(setting);
      if (!space) continue;
      space->for_each([&](const Config& config) {
        const auto cost = problems.between(0, 200) == 0 ? algorithm.cost(setting, config) : std::nullopt;
        if (!cost) return;
        const gpu::Recipe recipe = gpu::recipe_of(algorithm, setting, config);
        ++recipes;
        // The engines refuse a candidate by the workspace that its cost declares, so that must be no less.
        EXPECT_LE(recipe.workspace, cost->workspace + 8 * kAlignment)
            << space->tag(algorithm.info.name, config) << canonical_text(problem);
      });
    }
  }
  EXPECT_GT(recipes, 300);
  const Problem layer = parse_problem("conv c=64 k=64 in=56x56 filter=3 pad=1 const=b");
  const Catalogue catalogue(device->engines(false).engines, layer, true);
  EXPECT_FALSE(catalogue.find("winograd:items=0,rows=4,width=4,vectors=1,depth=1,tile=2,rounds=1"));
  EXPECT_TRUE(catalogue.find("winograd:items=0,rows=4,width=4,vectors=1,depth=1,tile=2,rounds=3"));
}

TEST(Opencl, ConstantsOfOneFormatHaveOneSize) {
  const Problem problem = parse_problem("conv c=64 k=64 in=56x56 filter=3 pad=1 const=b");
  const gpu::Traits traits{.units = 80};
  const gpu::Setting setting = gpu::setting_of(problem, traits);
  std::map<std::string, std::set<int64_t>> sizes;
  RandomProblems random(8);
  for (const gpu::Algorithm& algorithm : gpu::portable_algorithms()) {
    const auto space = algorithm.space(setting);
    if (!space) continue;
    space->for_each([&](const Config& config) {
      if (random.between(0, 20) != 0 || !algorithm.cost(setting, config)) return;
      const gpu::Recipe recipe = gpu::recipe_of(algorithm, setting, config);
      if (recipe.packing) sizes[recipe.constant_format()].insert(recipe.packing->bytes);
    });
  }
  EXPECT_GT(sizes.size(), 4);
  EXPECT_THAT(sizes, ::testing::Each(::testing::Pair(::testing::_, ::testing::SizeIs(1))));
}

TEST(Opencl, TunesTheLocalSizesOfTheStagesAskedForAndSharesThem) {
  const auto context = std::make_shared<Context>("device=opencl db=none engines=im2col");
  const LocalSizeTable table(context->store, context->device->fingerprint());
  const auto plan = [&](const std::string& more, const std::string& options) {
    return planner_for(context, "conv c=4 in=3x2 filter=3 pad=1 const=b " + more, options).plan();
  };
  const std::vector<StageShape> stages = stages_of(plan("k=4", "mode=tune max_plans=1 lws=none"));
  ASSERT_EQ(stages.size(), 2);
  EXPECT_TRUE(table.export_all().empty());
  plan("k=4", "mode=tune max_plans=0 stages=im2col");
  EXPECT_THAT(table.export_all(), ::testing::ElementsAre(::testing::Key(stages[0].id)));
  EXPECT_EQ(table.find(stages[0])->tried, local_size_candidates(stages[0], Breadth::rapid).size());

  // Neither divides the range. Another problem with the same windows takes the size up, unless it ignores the store.
  table.import_all({{stages[0].id, {3, 7, 1}}, {stages[1].id, {5, 3, 2}}}, true);
  EXPECT_EQ(stages_of(plan("k=8 act=relu", ""))[0].local, (WorkSize{3, 7, 1}));
  EXPECT_EQ(stages_of(plan("k=8 act=relu", "mode=heuristic"))[0].local, stages[0].local);
  const Plan ragged = plan("k=4", "");
  EXPECT_EQ(stages_of(ragged)[1].local, (WorkSize{5, 3, 2}));
  EXPECT_EQ(Verifier(*context->device, ragged.problem(), nullptr).check_fully(ragged.kernel(), true).fault, "");

  table.import_all({{stages[0].id, {1 << 19, 1, 1}}}, true);
  EXPECT_EQ(stages_of(plan("k=4", ""))[0].local, stages[0].local) << "a size beyond the device is a miss";
}

TEST(Opencl, APlansBinaryIsKeptAndADamagedOneIsAMiss) {
  const TemporaryFolder folder;
  const auto checked_plan = [&] {
    const auto context = std::make_shared<Context>("device=opencl db=" + folder / "plans.db");
    const Plan plan = planner_for(context, "gemm m=4 n=4 k=4", "").plan();
    EXPECT_EQ(Verifier(*context->device, plan.problem(), nullptr).check_fully(plan.kernel(), true).fault, "");
    return context->store.artefacts("binary", "opencl");
  };
  const Artefacts first = checked_plan();
  ASSERT_EQ(first.size(), 1);
  EXPECT_EQ(checked_plan(), first);
  std::string damaged = first.begin()->second;
  damaged[damaged.size() / 2] ^= 1;
  Store(folder / "plans.db").put("binary", first.begin()->first, damaged);
  EXPECT_NE(checked_plan().begin()->second, damaged);
}

TEST(Opencl, ErrorsNameTheirCause) {
  const auto device = open();
  EXPECT_THAT([&] { opencl::session_of(*device).compile("kernel void k() { nonesuch(); }", "k", ""); },
              Fails(Status::device_error, "nonesuch"));
  EXPECT_THAT([&] { device->allocate(device->largest_buffer() + 1); }, Fails(Status::out_of_memory, "largest buffer"));
  const auto context = std::make_shared<Context>("device=opencl db=none");
  const std::string wide = "gemm n=1 k=1024 m=" + std::to_string(device->largest_buffer() / 4096 + 1);
  EXPECT_THAT([&] { planner_for(context, wide, "").plan(); }, Fails(Status::out_of_memory, "too large"));
  EXPECT_THAT([&] { planner_for(context, "gemm m=2 n=2 k=2 dtype=cf32", "").plan(); },
              Fails(Status::unsupported, "applies"));
  EXPECT_THAT([] { Context("device=opencl opencl_library=/nonesuch.so"); },
              Fails(Status::unsupported, "pocl-opencl-icd"));
  EXPECT_THAT([] { Context("device=opencl:99"); }, Fails(Status::unsupported, "numbered from 0"));
}

}  // namespace
}  // namespace hone::impl
