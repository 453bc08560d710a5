// What hone makes of the traits and failures that the stand-ins of mock_cuda/ have planted in them.
#include "backends/cuda/compiler.h"
#include "backends/cuda/driver.h"
#include "base/fail.h"
#include "support/expect.h"
#include "support/planted.h"
#include "verify/verifier.h"

namespace hone::impl {
namespace {

using ::testing::Contains, ::testing::HasSubstr, ::testing::Key, ::testing::Not;

const std::string kOptions = "device=cuda db=none cuda_libraries=" + as_word(MOCK_CUDA_FOLDER) + ' ';
const std::string kLayer = "conv c=4 k=4 in=4x4 filter=3 pad=1 ";

// By tag.
std::map<std::string, Measurement> find(const std::string& problem, const std::string& options) {
  std::map<std::string, Measurement> found;
  for (const Measurement& result :
       planner_for(std::make_shared<Context>(kOptions), problem, "sampling=once " + options).find())
    found[result.tag] = result;
  return found;
}

std::string cudnn(const std::string& plan, const std::string& epilogue = "fused") {
  return "cudnn:plan=" + plan + ",epilogue=" + epilogue;
}

TEST(CudaFaults, EveryModeIsAskedAndF32NeverBecomesTf32) {
  auto found = find(kLayer, "engines=cudnn");
  for (const char* plan : {"eng0", "eng1_k14=3", "eng1_k14=4", "eng3", "eng7"})
    EXPECT_TRUE(found[cudnn(plan)].ok()) << plan;
  EXPECT_EQ(found[cudnn("eng4")].outcome, Outcome::build_failed);
  EXPECT_EQ(found[cudnn("eng3")].notes, kNondeterministic);
  EXPECT_THAT(found, Not(Contains(Key(cudnn("eng2")))));
  EXPECT_EQ(find(kLayer + "dtype=tf32", "engines=cudnn")[cudnn("eng2")].notes, kTensorCore);
  EXPECT_THAT(find(kLayer + "dtype=tf32", "engines=cudnn deny=tensor_core,nondeterministic"),
              Not(Contains(Key(::testing::AnyOf(cudnn("eng2"), cudnn("eng3"), cudnn("eng6"))))));
  EXPECT_EQ(find("gemm m=4 n=4 k=4", "engines=cublaslt").size(), 2);
  EXPECT_EQ(find("gemm m=4 n=4 k=4 dtype=tf32", "engines=cublaslt").size(), 3);
}

TEST(CudaFaults, AFusedClampThatLosesNanIsNeitherTriedNorTheGuess) {
  auto found = find(kLayer + "act=relu", "engines=cudnn");
  EXPECT_THAT(found, Not(Contains(Key(cudnn("eng5")))));
  EXPECT_TRUE(found[cudnn("eng5", "hone")].ok() && found[cudnn("eng0")].ok());
  const auto plan = [](const std::string& options) {
    return planner_for(std::make_shared<Context>(kOptions), kLayer + "act=relu", options).plan().measurement().tag;
  };
  EXPECT_EQ(plan("engines=cudnn"), cudnn("eng5", "hone"));
  EXPECT_THAT([&] { plan("tag=" + cudnn("eng5")); }, Fails(Status::invalid, "loses NaN"));
}

TEST(CudaFaults, ADoubtfulPlanIsCheckedThoughNothingIsTuned) {
  const auto plan = [](const std::string& options) {
    return planner_for(std::make_shared<Context>(kOptions), kLayer + "act=leaky_relu", options)
        .plan()
        .measurement()
        .tag;
  };
  EXPECT_THAT([&] { plan("tag=" + cudnn("eng5")); }, Fails(Status::no_plan, "gives a wrong result"));
  EXPECT_THAT(plan("engines=cudnn exclude=*hone"), ::testing::AllOf(HasSubstr("fused"), Not(HasSubstr("eng5"))));
}

TEST(CudaFaults, AnOfferIsCheckedOnceForAllSizes) {
  const auto context = std::make_shared<Context>(kOptions + "engines=cublaslt");
  planner_for(context, "gemm m=5 n=8 k=8").plan();
  const Variable failing("MOCK_CUDA_FAIL", "cublasLtMatmul");
  EXPECT_NO_THROW(planner_for(context, "gemm m=37 n=8 k=8").plan());
  EXPECT_THAT([&] { planner_for(context, "gemm m=5 n=8 k=8 beta=1").plan(); },
              Fails(Status::no_plan, "cublasLtMatmul"));
}

TEST(CudaFaults, SixteenBitEpiloguesAreRoundedForCudnnOnlyByConsentAndAfterACheck) {
  for (const char* type : {"f16", "bf16"}) {
    const std::string problem = kLayer + "alpha=0.3 bias=1 act=silu dtype=" + type;
    EXPECT_THAT(find(problem, "engines=cudnn"), Not(Contains(Key(HasSubstr("rounded")))));
    auto found = find(problem, "engines=cudnn math=fast");
    EXPECT_THAT(found, Not(Contains(Key(::testing::AnyOf(cudnn("eng0"), cudnn("eng0", "hone"))))));
    for (const char* epilogue : {"rounded_bias", "rounded_sums"})
      EXPECT_TRUE(found[cudnn("eng2", epilogue)].ok()) << type << ' ' << found[cudnn("eng2", epilogue)].message;
    const Plan guess = planner_for(std::make_shared<Context>(kOptions), problem, "math=fast").plan();
    EXPECT_THAT(guess.measurement().tag, Not(HasSubstr("cudnn")));
  }
  auto found = find("gemm m=4 n=8 k=4 bias=1 dtype=f16", "engines=cublaslt math=fast");
  EXPECT_THAT(found, Contains(::testing::Pair(HasSubstr("rounded_bias"), ::testing::Property(&Measurement::ok, true))));
  for (const char* more : {"reduce=1", "scale=1", "out=f32"}) {
    EXPECT_THAT(find(kLayer + "dtype=f16 bias=1 " + more, "engines=cudnn math=fast"),
                Not(Contains(Key(HasSubstr("rounded")))))
        << more;
  }
}

TEST(CudaFaults, Toolkit13NeedsItsDriverAndATuring) {
  const cuda::DriverApi first(MOCK_CUDA_FOLDER);  // A library keeps the path by which it was first opened.
  const TemporaryFolder folder;
  for (const std::string stem : {"libnvrtc.so.", "libcublasLt.so."}) {
    std::filesystem::create_symlink(first.library.path(), folder / (stem + "12"));
    std::filesystem::create_symlink(Library({"libm.so.6"}, "").path(), folder / (stem + "13"));
  }
  for (const std::string name : {"libcuda.so.1", "libcudnn.so.9"})
    std::filesystem::create_symlink(first.library.path(), folder / name);
  const auto absences = [&](const char* version, const char* capability) {
    const Variable driver("MOCK_CUDA_DRIVER", version), device("MOCK_CUDA_CAPABILITY", capability);
    std::map<std::string, std::string> reasons;
    for (const Absence& absent :
         Context(kOptions + "cuda_libraries=" + as_word(folder / "")).device->engines(true).absent)
      reasons[absent.name] = absent.reason;
    return reasons;
  };
  EXPECT_THAT(absences("12090", "90"), ::testing::IsEmpty());
  EXPECT_THAT(absences("13000", "70"),
              ::testing::ElementsAre(Key("patches"), ::testing::Pair("wgmma", HasSubstr("capability 9.0"))));
  auto with_13 = absences("13000", "75");
  EXPECT_THAT(with_13["implicit"], HasSubstr("lacks the function nvrtc"));
  EXPECT_THAT(with_13["cublaslt"], HasSubstr("lacks the function cublasLt"));
}

TEST(CudaFaults, LibrariesAreLookedForInEachFolderOfAList) {
  const cuda::DriverApi first(MOCK_CUDA_FOLDER);
  const TemporaryFolder folder;
  const std::string plain = folder / "plain", odd = folder / "a:b", name = "libhone-test.so";
  for (const std::string& each : {plain, odd}) {
    std::filesystem::create_directory(each);
    std::filesystem::create_symlink(first.library.path(), std::filesystem::path(each) / name);
  }
  const auto open = [&](const std::string& folders) {
    return cuda::open_library(folders, {name}, "so it says").path();
  };
  EXPECT_EQ(open(fmt::format("{0}/none::{0}:{1}", MOCK_CUDA_FOLDER, plain)), first.library.path());
  EXPECT_EQ(open(odd), first.library.path());
  EXPECT_THAT([&] { open(MOCK_CUDA_FOLDER); }, Fails(Status::unsupported, "so it says"));
  const Variable path("HONE_CUDA_PATH", ("/none:" + plain));
  EXPECT_EQ(open(MOCK_CUDA_FOLDER), first.library.path());
}

TEST(CudaFaults, AGpuThatIsNewerThanNvrtcGetsPtx) {
  const Variable device("MOCK_CUDA_CAPABILITY", "150");
  const auto context = std::make_shared<Context>(kOptions + "engines=gemm");
  const Plan plan = planner_for(context, "gemm m=3 n=5 k=7").plan();
  EXPECT_EQ(Verifier(*context->device, plan.problem(), nullptr).check_fully(plan.kernel(), true).fault, "");

  const cuda::Compiler real("");
  const auto compile = [&](int capability) {
    return real.compile("__global__ void k() {}", "k", capability, {}).cubin;
  };
  EXPECT_THAT(compile(990), HasSubstr("\n.target sm_"));
  EXPECT_THAT(compile(80), ::testing::StartsWith("\177ELF"));
  EXPECT_THAT([&] { compile(30); }, Fails(Status::unsupported, "too new for compute capability 3.0"));
}

TEST(CudaFaults, NvrtcFindsTheBuiltInsThatLieBesideIt) {
  EXPECT_NO_THROW(cuda::Compiler(MOCK_CUDA_FOLDER).compile("void k() {}", "k", 90, {}));
}

TEST(CudaFaults, AnotherVersionOfCudnnIsAMiss) {
  const TemporaryFolder folder;
  const auto plan = [&](const std::string& mode) {
    return planner_for(std::make_shared<Context>(kOptions + "engines=cudnn db=" + folder / "plans.db"), kLayer, mode)
        .plan()
        .source();
  };
  plan("mode=tune");
  EXPECT_EQ(plan(""), Source::stored);
  const Variable newer("MOCK_CUDNN_IS_NEWER", "1");
  EXPECT_EQ(plan(""), Source::heuristic);
}

TEST(CudaFaults, RunningOutOfMemoryCostsOneCandidate) {
  const Variable memory("MOCK_CUDA_MEMORY", "110000");
  auto found = find(kLayer, "engines=cudnn");
  EXPECT_THAT(found[cudnn("eng1_k14=3")].message, HasSubstr("CUDA_ERROR_OUT_OF_MEMORY"));
  EXPECT_TRUE(found[cudnn("eng7")].ok());
}

TEST(CudaFaults, TooFewRegistersCostOneCandidate) {
  const Variable threads("MOCK_CUDA_THREADS", "32");
  const std::string problem = "gemm m=16 n=16 k=16";
  const auto context = std::make_shared<Context>(kOptions + "engines=gemm");
  EXPECT_THAT(
      [&] { planner_for(context, problem, "tag=gemm:items=64,rows=2,width=2,vectors=1,depth=8,b=direct").plan(); },
      Fails(Status::out_of_memory, "has resources for 32"));
  const Plan plan = planner_for(context, problem, "tag=gemm:items=0,rows=1,width=1,vectors=1,depth=1,b=direct").plan();
  EXPECT_EQ(plan.source(), Source::tag) << "a free block size shrinks to fit";
  EXPECT_EQ(Verifier(*context->device, plan.problem(), nullptr).check_fully(plan.kernel(), true).fault, "");
}

TEST(CudaFaults, EachFailureIsACauseAndLeaksNothing) {
  const cuda::DriverApi api(MOCK_CUDA_FOLDER);
  const auto live_objects = api.library.function<int()>("mock_live_objects");
  const int before = live_objects();
  for (const auto& [function, engine, cause] :
       std::initializer_list<std::array<std::string, 3>>{{"cuInit", "cudnn", "CUDA_ERROR_NO_DEVICE"},
                                                         {"cuStreamCreate", "cudnn", "cuStreamCreate"},
                                                         {"cudnnCreate", "cudnn", "cudnnCreate"},
                                                         {"cudnnBackendFinalize", "cudnn", "applies"},
                                                         {"cudnnBackendExecute", "cudnn", "cudnnBackendExecute"},
                                                         {"cuEventCreate", "cudnn", "cuEventCreate"},
                                                         {"cublasLtMatmulAlgoGetHeuristic", "cublaslt", "applies"},
                                                         {"cublasLtMatmul", "cublaslt", "cublasLtMatmul"},
                                                         {"nvrtcCompileProgram", "implicit", "no such identifier"},
                                                         {"cuLaunchKernelEx", "cublaslt", "cuLaunchKernelEx"}}) {
    const Variable failing("MOCK_CUDA_FAIL", function);
    const auto tune = [options = fmt::format("{}mode=tune engines={}", kOptions, engine)] {
      planner_for(std::make_shared<Context>(options), "conv c=1 k=1 in=2").plan();
    };
    EXPECT_THAT(tune, ::testing::ThrowsMessage<Error>(HasSubstr(cause))) << function;
    EXPECT_EQ(live_objects(), before) << function;
  }
}

TEST(CudaFaults, AMissingLibraryIsNamedAndTheRestGoesOn) {
  const Variable failing("MOCK_CUDA_FAIL", "cudnnCreate");
  const auto context = std::make_shared<Context>(kOptions);
  const EngineList list = context->device->engines(true);
  ASSERT_EQ(list.absent.size(), 1);
  EXPECT_THAT(list.absent[0].reason, HasSubstr("cudnnCreate"));
  EXPECT_EQ(engine_of(planner_for(context, "conv c=4 k=4 in=4", "exclude=implicit,im2col").plan().measurement().tag),
            "cublaslt");
}

}  // namespace
}  // namespace hone::impl
