// Where a tuning on CUDA does its work, on the stand-ins of mock_cuda/.
#include "engine/memory_kernels.h"
#include "ops/text.h"
#include "support/expect.h"
#include "support/planted.h"
#include "tune/search/search.h"

namespace hone::impl {
namespace {

std::shared_ptr<Context> on_the_model(const std::string& options) {
  return std::make_shared<Context>("device=cuda cuda_libraries=" + as_word(MOCK_CUDA_FOLDER) + ' ' + options);
}

TEST(CudaTuning, ChecksOnTheHostWithoutACompiler) {
  const Variable failing("MOCK_CUDA_FAIL", "nvrtcCompileProgram");
  const auto context = on_the_model("db=none engines=cublaslt");
  EXPECT_EQ(planner_for(context, "gemm m=264 n=256 k=1 const=b", "mode=tune max_plans=1").plan().source(),
            Source::tuned);
  EXPECT_EQ(memory_kernels_of(*context->device), nullptr);
}

// As an H100 has ranked them.
TEST(CudaTuning, AnUntunedPlanTakesTheEngineThatIsFastest) {
  const auto context = on_the_model("db=none");
  for (const auto& [text, engine] :
       {std::pair{"gemm m=8192 n=768 k=768 bias=1 const=b dtype=tf32", "wgmma"},
        {"conv n=1 c=512 k=512 in=7x7 filter=3 pad=1 const=b dtype=f16", "wgmma"},
        {"conv n=64 c=64 k=64 in=56x56 filter=3 pad=1 const=b dtype=f16", "patches"},
        {"conv n=64 c=3 k=64 in=224x224 filter=7 stride=2 pad=3 const=b dtype=f16", "patches"},
        {"conv n=64 c=96 k=96 groups=96 in=56x56 filter=3 pad=1 const=b dtype=f16", "depthwise"},
        {"conv dir=wgrad n=32 c=128 k=128 in=28x28 filter=3 pad=1 dtype=f16", "cudnn"},
        {"conv dir=dgrad n=32 c=256 k=256 in=28x28 filter=3 pad=1 stride=2 dtype=f16", "cudnn"}}) {
    const Catalogue catalogue(context->device->engines(true).engines, parse_problem(text), false);
    EXPECT_EQ(catalogue.info(catalogue.defaults([](const Candidate&) { return true; }).front().engine).name, engine)
        << text;
  }
}

TEST(CudaTuning, WrongValuesCostNoWorker) {
  const auto context = on_the_model("db=none engines=cudnn isolate=1 sampling=once");
  planner_for(context, "conv c=1 k=1 in=2", "max_plans=1").find();
  const std::shared_ptr<WorkerProcess> first = context->idle_worker.exchange(nullptr);
  context->idle_worker.exchange(first);
  const auto results =
      planner_for(context, "conv c=4 k=4 in=4x4 filter=3 act=leaky_relu", "exclude=*hone,*eng4*").find();
  EXPECT_THAT(results, ::testing::Contains(::testing::Field(&Measurement::outcome, Outcome::wrong)));
  ASSERT_NE(first, nullptr);
  EXPECT_EQ(context->idle_worker.exchange(nullptr), first);
}

TEST(CudaTuning, TheWinnerIsCompiledOnlyInTheWorker) {
  const TemporaryFolder folder;
  const auto context = on_the_model("isolate=1 mode=tune max_plans=1 db=" + folder / "plans.db");
  planner_for(context, "conv c=1 k=1 in=2", "engines=cudnn").plan();
  const Variable failing("MOCK_CUDA_FAIL", "nvrtcCompileProgram");  // The worker has started without this.
  EXPECT_EQ(planner_for(context, "gemm m=1 n=1 k=2", "engines=gemm").plan().source(), Source::tuned);
}

}  // namespace
}  // namespace hone::impl
