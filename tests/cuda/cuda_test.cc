// The CUDA back end, on the stand-ins of mock_cuda/ and on a GPU if there is one.

#include "backends/cuda/cuda_device.h"
#include "backends/cuda/driver.h"
#include "base/fail.h"
#include "ops/text.h"
#include "support/checks_in_place.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/gpu_cases.h"
#include "support/planted.h"
#include "support/reshaping.h"
#include "verify/verifier.h"

namespace hone::impl {
namespace {

class Cuda : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      conformance_.emplace(cuda::make_device(folder(), 0, nullptr, nullptr));
    } catch (const Error& error) {
      ASSERT_TRUE(on_gpu()) << error.what();
      GTEST_SKIP() << "there is no GPU: " << error.what();
    }
  }

  static bool on_gpu() { return GetParam() == "Gpu"; }
  static std::string folder() { return on_gpu() ? context_options("").cuda_libraries : MOCK_CUDA_FOLDER; }
  static std::string options() { return "device=cuda db=none cuda_libraries=" + as_word(folder()); }
  bool is_hopper() const { return cuda::driver_of(conformance_->device()).capability() == 90; }
  void check(const std::string& text, const std::string& engine, int others) {
    conformance_->check_engine(parse_problem(text), engine, others);
  }

  std::optional<Conformance> conformance_;
};

TEST_P(Cuda, EveryPortableEngine) {
  for (const char* text : kGpuCases) conformance_->check(parse_problem(text), on_gpu() ? 4 : 0);
  // None of those suits the engines for Hopper.
  conformance_->check(parse_problem("conv c=16 k=8 in=4x4 filter=2 dtype=f16"), 0);
  conformance_->expect_every_engine_checked();
}

TEST_P(Cuda, Chunks) {
  for (const auto& [text, tag] : std::span(kChunkCases).first(on_gpu() || random_count(1) > 1 ? kChunkCases.size() : 2))
    conformance_->check_tag(text, tag);
}

TEST_P(Cuda, RandomProblems) {
  RandomProblems problems(9, on_gpu() ? 4e7 : 3e4);
  for (int i = 0; i < random_count(on_gpu() ? 60 : 6); ++i) conformance_->check(problems.next(true), 1, false);
}

TEST_P(Cuda, TensorCores) {
  for (const char* text : {"gemm m=70 n=72 k=136 b=col dtype=f16 bias=1 act=relu beta=1",
                           "conv c=16 k=40 in=7x6 filter=3 pad=1 stride=1x2 dtype=bf16 const=b",
                           "conv dir=dgrad c=9 k=8 in=6x5 filter=2 stride=2 dtype=tf32",
                           "conv dir=wgrad n=3 c=3 k=33 in=5x7 filter=2 pad=1 layout=nchw dtype=f16 out=f32",
                           "gemm batch=2 m=17 n=35 k=288 dtype=u8:s8 const=b",
                           "gemm m=33 n=8 k=70 a=col dtype=s8 out=u8 out_scale=0.01 align=1"}) {
    check(text, "tensor", on_gpu() ? 12 : 1);
  }
  conformance_->check_tag("gemm m=130 n=65 k=264 b=col dtype=f16",
                          "tensor:warp_rows=64,warp_columns=64,down=2,across=2,line=64,stages=3,split=2");
}

TEST_P(Cuda, TensorCoresTranspose) {
  for (const char* text : {"gemm m=136 n=72 k=136 a=col dtype=f16 bias=1 act=relu beta=1",
                           "conv dir=wgrad n=3 c=8 k=40 in=8x8 filter=3 pad=1 dtype=bf16 out=f32",
                           "conv n=2 c=24 k=40 in=4x6 layout=nchw dtype=f16"}) {
    check(text, "tensor", on_gpu() ? 8 : 0);
  }
}

// On the model, two multiprocessors take all the tiles.
TEST_P(Cuda, WgmmaInEachFormOfItsPipeline) {
  const Variable units("MOCK_CUDA_UNITS", "2");
  conformance_.emplace(cuda::make_device(folder(), 0, nullptr, nullptr));
  if (!is_hopper()) GTEST_SKIP() << "only Hopper has wgmma";
  const auto check_near = [&](const std::string& text, const std::string& knobs) {
    const Catalogue catalogue = catalogue_for_tag(conformance_->device(), parse_problem(text), "wgmma");
    conformance_->check_tag(text, catalogue.space(0).tag("wgmma", catalogue.space(0).nearest("wgmma:" + knobs)));
  };
  const int64_t times = on_gpu() ? 150 : 1;
  check_near(fmt::format("gemm m={} n=72 k=136 b=col dtype=f16 bias=1 act=relu beta=1", 140 * times),
             "slabs=1,columns=32,down=1,teams=2,resident=1,line=64,slots=2,cluster=2,split=1");
  check_near(fmt::format("conv n={} c=24 k=40 in=9x8 filter=1x2 dtype=f16 beta=1", 5 * times),
             "slabs=1,columns=32,down=1,teams=2,resident=1,line=32,slots=2,cluster=1,split=1,kept=1");
  check_near("gemm m=70 n=128 k=128 dtype=f16",
             "slabs=1,columns=128,down=1,teams=1,resident=1,line=64,slots=2,cluster=2,split=1");
  check_near("conv c=8 k=8 in=12x11 filter=3 pad=1 dtype=tf32",
             "slabs=1,down=1,teams=1,resident=1,slots=2,cluster=2,split=1");
  EXPECT_EQ(catalogue_for_tag(conformance_->device(), parse_problem("gemm m=8 n=7 k=8 b=col ldd=8 dtype=f16"), "wgmma")
                .engine_count(),
            0)
      << "its stores would reach into the gaps";
  check_near("gemm batch=2 m=136 n=72 k=40 a=col dtype=bf16 out=f32 scale=1",
             "slabs=2,columns=64,down=1,teams=1,resident=1,line=64,slots=4,cluster=1,split=1");
  check_near(
      fmt::format("conv n={} c=12 k=40 in=9x11 filter=3x2 pad=1 stride=2x1 dilation=1x2 dtype=tf32 const=b", 3 * times),
      "slabs=1,columns=32,down=2,teams=1,resident=1,line=32,slots=2,cluster=1,split=1");
  check_near(fmt::format("conv dir=dgrad n={} c=48 k=32 groups=2 in=7x6 filter=3 pad=1 dtype=f16 beta=1", 2 * times),
             "slabs=1,columns=64,down=1,teams=1,resident=2,line=32,slots=4,cluster=1,split=1");
  check_near("gemm m=20 n=36 k=300 dtype=tf32 beta=1",
             "slabs=1,columns=32,down=1,teams=1,resident=1,line=128,slots=2,cluster=1,split=2");
  check_near("conv n=2 c=3 k=8 in=9x13 filter=2x5 stride=2 flip=1 pad=1x-1 dtype=f16 bias=1 act=gelu const=b",
             "slabs=1,down=1,teams=1,resident=1,line=64,slots=2,cluster=1,split=1");
}

// On the model, two multiprocessors take all the slabs.
TEST_P(Cuda, PatchesInEachForm) {
  const Variable units("MOCK_CUDA_UNITS", "2");
  conformance_.emplace(cuda::make_device(folder(), 0, nullptr, nullptr));
  if (!is_hopper()) GTEST_SKIP() << "only Hopper has wgmma";
  for (const char* text : {"c=40 k=24 in=17x18 filter=3 pad=1 dtype=f16 bias=1 beta=1 act=relu const=b",
                           "c=8 k=12 in=11x19 filter=2x3 stride=2 dilation=2x1 flip=1 pad=1x-1 dtype=tf32 scale=1",
                           "dir=dgrad c=16 k=24 in=9x7 filter=3x2 pad=1 dtype=bf16 out=f32",
                           "c=3 k=16 in=21x24 filter=3x7 stride=2 pad=1x3 dtype=f16 bias=1 act=gelu",
                           "c=3 k=8 in=9x12 filter=3 pad=1 dilation=2x1 dtype=tf32 beta=1"}) {
    check(fmt::format("conv n={} {}", on_gpu() ? 200 : 2, text), "patches", on_gpu() ? 8 : 1);
  }
}

// With the types and alignments that these engines need.
TEST_P(Cuda, WgmmaOnRandomProblems) {
  if (!is_hopper()) GTEST_SKIP() << "only Hopper has wgmma";
  RandomProblems problems(21, on_gpu() ? 2e8 : 1e5);
  for (const char* engine : {"wgmma", "patches"}) {
    for (int left = random_count(on_gpu() ? 60 : 3); left > 0;) {
      Problem p = problems.next(false);
      p.type_a = p.type_b = std::array{Type::f16, Type::bf16, Type::tf32}[left % 3];
      p.type_d = left % 2 == 0 ? Type::f32 : stored_as(p.type_a);
      if (catalogue_for_tag(conformance_->device(), p, engine).list().empty()) continue;
      conformance_->check_engine(p, engine, on_gpu() ? 3 : 0);
      --left;
    }
  }
}

TEST_P(Cuda, DepthwiseLinesShareTheirInputs) {
  for (const char* window : {"filter=3 pad=1", "filter=3x2 stride=2x1 pad=1x0"}) {
    conformance_->check_tag(
        fmt::format("conv n=2 c=12 k=12 groups=12 in=12x7 {} bias=1 beta=1 const=b dtype=f16", window),
        "depthwise:strip=2,width=4,lines=3");
  }
}

// Each product reads what the one before it has written, and overwrites what that has read. From Hopper on, each starts
// while the one before it runs. B moves every column one place on.
TEST_P(Cuda, AChainOfKernelsKeepsItsOrder) {
  const int64_t rows = on_gpu() ? 5000 : 3, columns = 32, links = on_gpu() ? 202 : 2;
  const auto context = std::make_shared<Context>(options());
  const Device& device = *context->device;
  std::vector<Plan> plans;
  for (const char* engine : {is_hopper() ? "wgmma" : "gemm", "gemm", "tensor", "cublaslt"}) {
    plans.push_back(planner_for(context, fmt::format("gemm m={} n=32 k=32 b=col dtype=tf32", rows),
                                std::string("engines=") + engine)
                        .plan());
  }
  std::vector<float> values(rows * columns), shift(columns * columns), moved(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i)
    moved[i - i % columns + (i + links) % columns] = values[i] = float(i % 1021);
  for (int64_t i = 0; i < columns; ++i) shift[(i + 1) % columns * columns + i] = 1;
  const size_t bytes = values.size() * sizeof(float);
  const Buffer b(device, shift.size() * sizeof(float)), workspace(device, on_gpu() ? 64 << 20 : 1 << 20);
  const std::array<Buffer, 2> ends{Buffer(device, bytes), Buffer(device, bytes)};
  device.upload({b.data()}, shift.data(), b.size());
  device.upload({ends[0].data()}, values.data(), bytes);
  const auto enqueue = [&] {
    for (int64_t i = 0; i < links; ++i) {
      plans[i / 2 % plans.size()].execute(
          std::array<hone_binding, 3>{
              {{uid::a, ends[i % 2].data(), 0}, {uid::b, b.data(), 0}, {uid::d, ends[1 - i % 2].data(), 0}}},
          workspace.data());
    }
  };
  // Once it knows how long they take to enqueue, it holds the device for that long, and they run with no gaps.
  device.time(enqueue);
  device.upload({ends[0].data()}, values.data(), bytes);
  device.time(enqueue);
  device.download(values.data(), {ends[0].data()}, bytes);
  EXPECT_TRUE(values == moved);
}

TEST_P(Cuda, ChecksInItsOwnMemory) { expect_checks_in_place(conformance_->device()); }

TEST_P(Cuda, SizesOfARange) {
  const auto context = std::make_shared<Context>(options());
  for (const char* engines : {"all", "gemm", "tensor", is_hopper() ? "wgmma" : "native"}) {
    const Plan plan = plan_for(context, "gemm m=1..64 n=32 k=64 dtype=f16 const=b", std::string("engines=") + engines);
    expect_right_at(*context->device, plan, {1, 1, 1, 19});
  }
}

TEST_P(Cuda, MoreBlocksThanAGridHas) {
  conformance_->check_tag("gemm batch=65537 m=1 n=1 k=2", "gemm:items=0,depth=1,b=direct");
  if (!on_gpu()) return;
  for (const char* text : {"conv n=65537 c=1 k=2 in=4 filter=3 layout=nchw",
                           "gemm batch=65536 m=16 n=16 k=8 a=col b=col", "gemm m=2 n=9000001 k=2"})
    conformance_->check(parse_problem(text), 2);
}

TEST_P(Cuda, CudnnInEveryDirection) {
  for (const char* text : {"conv c=8 k=8 in=6x5 filter=3 pad=1 bias=1 beta=0.5 alpha=2 const=b",
                           "conv c=4 k=6 groups=2 in=3x4x5 filter=2 dilation=1x1x2 flip=1 layout=nchw scale=1 act=gelu",
                           "conv n=2 c=8 k=8 in=9 filter=3 stride=2 dtype=f16",
                           "conv dir=dgrad c=8 k=8 in=7x6 filter=3 stride=2 pad=1 bias=1 act=relu6 reduce=1",
                           "conv dir=wgrad n=2 c=3 k=4 in=3x5x4 filter=2 pad=1 dtype=f64"}) {
    check(text, "cudnn", 40);
  }
}

// A side output keeps cuDNN from fusing, so hone's own kernel applies the function.
TEST_P(Cuda, EveryPointwiseFunction) {
  for (const std::string_view name : pointwise_names())
    check("conv c=8 k=8 in=6x5 bias=1 pre_act=1 act=" + std::string(name), "cudnn", 40);
}

TEST_P(Cuda, CudnnFusesThePointwiseFunctionsThatItHas) {
  const std::string layer = "conv c=8 k=8 in=6x5 bias=1 act=";
  for (const char* act : {"sigmoid", "tanh", "hard_swish", "leaky_relu:0.3"}) check(layer + act, "cudnn", 40);
}

// The real cuDNN 9.19 has wrong engines for the first two, and the stand-in for the last.
TEST_P(Cuda, NoPlanTakesAnOfferThatIsWrongOnExtremeNumbers) {
  const auto context = std::make_shared<Context>(options());
  for (const char* text : {"conv n=2 c=8 k=8 in=9 filter=3 stride=2 dtype=f16", "conv c=8 k=8 in=6x5 bias=1 act=tanh",
                           "conv c=8 k=8 in=6x5 act=leaky_relu"}) {
    const Catalogue catalogue = catalogue_for_tag(*context->device, parse_problem(text), "cudnn");
    Verifier verifier(*context->device, parse_problem(text), nullptr);
    int made = 0;
    for (const Candidate& candidate : catalogue.list()) {
      std::optional<Plan> plan;
      try {
        plan.emplace(planner_for(context, text, "tag=" + catalogue.tag(candidate)).plan());
      } catch (const Error&) {
        continue;
      }
      ++made;
      EXPECT_EQ(verifier.check_fully(plan->kernel(), false, catalogue.notes(candidate)).fault, "")
          << catalogue.tag(candidate);
    }
    EXPECT_GT(made, 0) << text;
  }
}

TEST_P(Cuda, CudnnWith16BitEpilogues) {
  for (const char* text : {"conv c=8 k=9 in=6x5 filter=3 pad=1 dtype=f16 alpha=0.01 bias=1 act=gelu const=b",
                           "conv c=8 k=8 in=6x5 filter=3 layout=nchw dtype=f16 bias=1 beta=1",
                           "conv dir=dgrad c=8 k=8 in=6x5 filter=2 dtype=bf16 act=silu pre_act=1"}) {
    check(text, "cudnn", 40);
  }
}

TEST_P(Cuda, CublasltOnProductsAndPointwiseConvolutions) {
  for (const char* text :
       {"gemm m=16 n=24 k=8 bias=1 beta=2 alpha=0.5 lda=12",
        "gemm batch=3 m=8 n=4 k=12 a=col d=col stride_b=0 bias=1 act=gelu", "gemm m=8 n=16 k=32 b=col dtype=f16 bias=1",
        "gemm m=16 n=16 k=32 b=col dtype=s8", "gemm m=1 n=5 k=1 dtype=f64 ldd=7",
        "conv n=2 c=8 k=12 in=4x4 layout=nchw bias=1", "conv dir=dgrad n=2 c=8 k=4 in=3x4 dtype=tf32",
        "conv dir=wgrad n=2 c=8 k=4 in=3x4 groups=2"}) {
    check(text, "cublaslt", 40);
  }
}

// A rival runs these unchecked.
TEST_P(Cuda, TheFirstChoicesOfTheLibrariesAreRight) {
  const std::string image = on_gpu() ? "n=8 in=28x28 k=128 " : "in=3x3 k=8 ", epilogue = " bias=1 act=relu dtype=";
  for (const char* type : {"f16", "bf16", "tf32", "f32"}) {
    for (const auto& [layer, engine] : {std::pair{"c=64 filter=3 pad=1", "cudnn"},
                                        {"c=64 beta=1", "cudnn"},
                                        {"c=3 filter=7 stride=2 pad=3", "cudnn"},
                                        {"c=64 beta=1", "cublaslt"}}) {
      if (!on_gpu() && type != std::string_view("f16")) continue;
      const Problem problem = parse_problem(fmt::format("conv {}{}{}{}", image, layer, epilogue, type));
      const Catalogue catalogue = catalogue_for_tag(conformance_->device(), problem, engine);
      const Candidate first{0, catalogue.ranked_family(0)->users_order().at(0), 0};
      const Built built = catalogue.build(first);
      Verifier verifier(conformance_->device(), problem, nullptr);
      const std::string subject = catalogue.tag(first) + " for " + canonical_text(problem);
      EXPECT_EQ(verifier.check_fully(*built.kernel, false, built.notes).fault, "") << subject;
    }
  }
}

TEST_P(Cuda, ExecutingCanBeCapturedOnTheCallersStream) {
  const cuda::Driver& driver = cuda::driver_of(conformance_->device());
  const Library& library = driver.api.library;
  HONE_FUNCTION(cuStreamBeginCapture);
  HONE_FUNCTION(cuStreamEndCapture);
  HONE_FUNCTION(cuGraphInstantiate);
  HONE_FUNCTION(cuGraphLaunch);
  HONE_FUNCTION(cuGraphDestroy);
  HONE_FUNCTION(cuGraphExecDestroy);
  const auto context = std::make_shared<Context>(options(), driver.stream());
  const Device& device = *context->device;
  for (const std::string engine : {"implicit", "tensor", "wgmma", "cudnn", "cublaslt"}) {
    if (engine == "wgmma" && !is_hopper()) continue;
    const Plan plan = planner_for(context, "conv c=8 k=8 in=8x1 beta=1 dtype=tf32", "engines=" + engine).plan();
    const Buffer a(device, 256), d(device, 256), workspace(device, plan.workspace_size());
    std::vector<float> values(64, 1);
    for (const Buffer* each : {&a, &d}) device.upload({each->data()}, values.data(), 256);
    CUgraph graph = nullptr;
    CUgraphExec runnable = nullptr;
    driver.call("capturing", cuStreamBeginCapture, driver.stream(), CU_STREAM_CAPTURE_MODE_GLOBAL);
    plan.execute(
        std::array<hone_binding, 4>{
            {{uid::a, a.data(), 0}, {uid::b, a.data(), 0}, {uid::c, d.data(), 0}, {uid::d, d.data(), 0}}},
        workspace.data());
    driver.call("capturing", cuStreamEndCapture, driver.stream(), &graph);
    driver.call("instantiating", cuGraphInstantiate, &runnable, graph, 0);
    for (int i = 0; i < 2; ++i) driver.call("launching", cuGraphLaunch, runnable, driver.stream());
    device.download(values.data(), {d.data()}, 256);
    EXPECT_THAT(values, ::testing::Each(17)) << engine;
    cuGraphExecDestroy(runnable);
    cuGraphDestroy(graph);
  }
}

TEST_P(Cuda, TunesWithinAWorkspaceAndStores) {
  const auto context = std::make_shared<Context>(options());
  const std::string problem = "conv c=4 k=4 in=4x4 filter=3 pad=1 const=b";
  const Plan tuned =
      planner_for(context, problem, "mode=tune max_workspace=0 engines=cudnn,implicit max_plans=3 lws=none").plan();
  EXPECT_EQ(tuned.source(), Source::tuned);
  EXPECT_EQ(tuned.workspace_size(), 0);
  EXPECT_EQ(planner_for(context, problem, "mode=frozen").plan().measurement().tag, tuned.measurement().tag);
}

INSTANTIATE_TEST_SUITE_P(On, Cuda, ::testing::Values("Mock", "Gpu"), [](const auto& each) { return each.param; });

}  // namespace
}  // namespace hone::impl
