// What NVIDIA's real compiler and cuDNN can say without a GPU.
#include <regex>
#include <set>

#include "backends/cuda/compiler.h"
#include "backends/cuda/cudnn/operations.h"
#include "backends/cuda/own_engines.h"
#include "backends/gpu/memory_program.h"
#include "ops/text.h"
#include "support/expect.h"
#include "support/machine_code.h"
#include "tools/formats/inputs.h"

namespace hone::impl {
namespace {

// By rising cost.
std::vector<Config> candidates(const gpu::Algorithm& algorithm, const gpu::Setting& setting) {
  std::multimap<double, Config> by_cost;
  if (const auto space = algorithm.space(setting)) {
    space->for_each([&](const Config& config) {
      if (const auto cost = algorithm.cost(setting, config)) by_cost.emplace(cost->seconds, config);
    });
  }
  std::vector<Config> all;
  for (const auto& [seconds, config] : by_cost) all.push_back(config);
  return all;
}

class Nvrtc : public ::testing::TestWithParam<int> {
 protected:
  // Returns what ptxas says of the stages that have not been compiled before.
  std::string compile(const gpu::Algorithm& algorithm, const gpu::Setting& setting, const Config& config) {
    std::vector<std::string> options = cuda::kCompilerOptions;
    options.emplace_back("--ptxas-options=-v");
    options.emplace_back("--no-cache");
    std::string log;
    for (const gpu::Stage& stage : gpu::recipe_of(algorithm, setting, config).stages) {
      const std::string source = gpu::source_of(stage, cuda::header_for(stage));
      if (compiled_.insert(source).second)
        log += compiler_.compile(source, gpu::kernel_name(stage.kind), GetParam(), options).log;
    }
    return log;
  }

  const cuda::Compiler compiler_{""};
  std::set<std::string> compiled_;
};

TEST_P(Nvrtc, EveryKernelCompilesAtTheCornersOfItsKnobs) {
  const std::map<std::string, std::vector<std::string>> problems{
      {"implicit", {"conv c=24 k=72 in=30x30 filter=3 pad=1 dtype=f16 bias=1 act=silu"}},
      {"gemm", {"gemm m=100 n=100 k=900 dtype=s8 alpha=2 beta=1"}},
      {"dot", {"gemm m=4 n=70 k=9000 b=col dtype=bf16"}},
      {"im2col", {"conv dir=dgrad c=8 k=8 in=20 filter=3 stride=2 dtype=f64 reduce=1"}},
      {"depthwise", {"conv c=64 k=64 groups=64 in=30x30 filter=3 pad=1"}},
      {"winograd", {"conv c=8 k=8 in=20x20 filter=3 pad=1"}},
      {"wgmma",
       {"conv n=64 c=64 k=256 in=32x32 filter=3 pad=1 dtype=bf16 beta=1",
        "gemm m=60 n=64 k=700 dtype=f16 a=col ldd=64 lda=64"}},
      {"patches",
       {"conv n=8 c=64 k=48 in=32x32 filter=3 pad=1 dtype=bf16 beta=1", "conv c=3 k=16 in=32x32 filter=3 dtype=tf32"}},
      {"tensor",
       {"conv c=64 k=256 in=16x16 filter=3 pad=1 dtype=bf16", "gemm m=60 n=60 k=70 dtype=u8:s8",
        "gemm m=20 n=30 k=64 dtype=tf32"}}};
  for (const gpu::Algorithm& algorithm : cuda::own_algorithms()) {
    if (cuda::needs_hopper(algorithm) && GetParam() != 90) continue;
    for (const std::string& text : problems.at(algorithm.info.name)) {
      const gpu::Setting setting = gpu::setting_of(parse_problem(text), kH100);
      const std::vector<Config> all = candidates(algorithm, setting);
      ASSERT_FALSE(all.empty()) << text;
      // Few candidates cover all: each is the one with most of the extreme values that are still missing.
      std::set<std::pair<size_t, int64_t>> missing;
      for (size_t knob = 0; knob < kMostKnobs; ++knob) {
        const auto [least, most] = std::ranges::minmax(all, {}, [&](const Config& config) { return config[knob]; });
        missing.insert({{knob, least[knob]}, {knob, most[knob]}});
      }
      while (!missing.empty()) {
        const auto covered = [&](const Config& config) {
          return std::ranges::count_if(missing,
                                       [&](const auto& corner) { return config[corner.first] == corner.second; });
        };
        const Config config = std::ranges::max(all, {}, covered);
        EXPECT_NO_THROW(compile(algorithm, setting, config)) << text;
        std::erase_if(missing, [&](const auto& corner) { return config[corner.first] == corner.second; });
      }
    }
  }
}

TEST_P(Nvrtc, CompilesEveryPointwiseFunction) {
  const std::vector<gpu::Algorithm> algorithms = cuda::own_algorithms();
  const gpu::Algorithm& algorithm =
      *std::ranges::find_if(algorithms, [](const auto& each) { return each.info.name == "gemm"; });
  for (const std::string_view name : pointwise_names()) {
    const std::string text = fmt::format("gemm m=2 n=2 k=2 dtype={} act={}", GetParam() == 80 ? "f32" : "f64", name);
    const gpu::Setting setting = gpu::setting_of(parse_problem(text), kH100);
    EXPECT_NO_THROW(compile(algorithm, setting, candidates(algorithm, setting).at(0))) << text;
  }
}

TEST_P(Nvrtc, CompilesTheMemoryKernelsWithAndWithoutDoubles) {
  const gpu::Stage stage = gpu::memory_stage({.doubles = GetParam() == 90}, 128);
  EXPECT_NO_THROW(compiler_.compile(gpu::source_of(stage, cuda::header_for(stage)), gpu::kernel_name(stage.kind),
                                    GetParam(), cuda::kCompilerOptions));
}

TEST_P(Nvrtc, TheDefaultChoicesDoNotSpill) {
  for (const char* text :
       {"conv n=64 c=64 k=64 in=56x56 filter=3 pad=1 bias=1 act=relu const=b dtype=f16",
        "conv n=64 c=3 k=64 in=224x224 filter=7 stride=2 pad=3 bias=1 act=relu const=b dtype=f16",
        "conv c=2048 k=512 in=7x7 bias=1 beta=1 const=b",
        "conv n=8 c=144 k=144 groups=144 in=56x56 filter=3 pad=1 act=relu6 const=b",
        "gemm m=8192 n=3072 k=768 bias=1 act=gelu const=b dtype=bf16", "gemm m=1 n=4096 k=4096 b=col dtype=tf32"}) {
    const gpu::Setting setting = gpu::setting_of(parse_problem(text), kH100);
    for (const gpu::Algorithm& algorithm : cuda::own_algorithms()) {
      const std::vector<Config> all = candidates(algorithm, setting);
      if (all.empty() || (algorithm.hungry && setting.problem.conv.c > 3)) continue;
      if (cuda::needs_hopper(algorithm) && GetParam() != 90) continue;
      SCOPED_TRACE(algorithm.space(setting)->tag(algorithm.info.name, all.front()) + " for " + text);
      const std::string log = compile(algorithm, setting, all.front());
      EXPECT_THAT(log, ::testing::HasSubstr("bytes spill stores"));
      EXPECT_FALSE(std::regex_search(log, std::regex("[1-9][0-9]* bytes spill"))) << log;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(For, Nvrtc, ::testing::Values(80, 90),
                         [](const auto& each) { return "sm_" + std::to_string(each.param); });

TEST(CudaGrid, EveryTrickyProblemHasKernelsThatFitIt) {
  int lines = 0;
  for (const Item& item : read_problems(std::vector<std::string>{TRICKY_SUITE})) {
    SCOPED_TRACE(item.place);
    const gpu::Setting setting = gpu::setting_of(*item.problem, kH100);
    bool served = false;
    for (const gpu::Algorithm& algorithm : cuda::own_algorithms()) {
      const std::vector<Config> all = candidates(algorithm, setting);
      if (all.empty()) continue;
      served = true;
      for (const gpu::Stage& stage : gpu::recipe_of(algorithm, setting, all.front()).stages) {
        WorkSize grid{};
        for (size_t i = 0; i < grid.size(); ++i) grid[i] = ceil_div(int64_t(stage.range[i]), int64_t(stage.local[i]));
        const bool is_line = cuda::grid_is_a_line(stage.range);
        lines += is_line ? 1 : 0;
        EXPECT_LE(is_line ? items_in(grid) : grid[0], INT32_MAX) << algorithm.info.name;
        EXPECT_TRUE(is_line || std::max(grid[1], grid[2]) <= 65535) << algorithm.info.name;
      }
    }
    EXPECT_TRUE(served);
  }
  EXPECT_GT(lines, 0);
}

TEST(RealCudnn, FinalisesTheOperations) {
  const cuda::Cudnn api("");
  const auto count = [&](const char* text) {
    const Problem problem = parse_problem(text);
    return cuda::operations_of(api, problem, problem.type_d).size();
  };
  EXPECT_EQ(count("conv c=8 k=16 in=9x7 filter=3 pad=1 stride=2 dtype=f16 scale=1 beta=2 bias=1 act=relu6"), 5);
  EXPECT_EQ(count("conv dir=dgrad c=8 k=16 groups=2 in=4x9x7 filter=3 dilation=1x2x1 pad=1 pad_end=0 layout=nchw "
                  "bias=1 act=gelu"),
            3);
  EXPECT_EQ(count("conv dir=wgrad n=3 c=8 k=16 in=9 filter=3 flip=1 dtype=f64 alpha=2 act=silu"), 2);
  for (const char* text :
       {"conv c=8 k=8 in=9 act=sigmoid", "conv c=8 k=8 in=9 act=tanh", "conv c=8 k=8 in=9 act=leaky_relu"})
    EXPECT_EQ(count(text), 2) << text;
  EXPECT_EQ(count("conv c=8 k=8 in=9 act=hard_swish"), 0);
  EXPECT_THROW(cuda::Descriptor(api, CUDNN_BACKEND_TENSOR_DESCRIPTOR).finalize(), Error) << "it does check";
}

}  // namespace
}  // namespace hone::impl
