// NVIDIA's real compiler on the kernels of the primitives.
#include <regex>

#include "backends/cuda/compiler.h"
#include "backends/cuda/own_engines.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/primitives/primitive_recipe.h"
#include "graph/gpu_primitive_cases.h"
#include "support/conformance.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

TEST(RealNvrtc, CompilesThePrimitivesWithoutSpills) {
  const cuda::Compiler compiler("");
  std::vector<std::string> options = cuda::kCompilerOptions;
  options.insert(options.end(), {"--ptxas-options=-v", "--no-cache"});
  for (const auto& cases : {gpu_function_cases(), gpu_map_cases(1), gpu_reduce_cases(), gpu_normalize_cases(),
                            gpu_image_cases(), gpu_vector_cases()}) {
    // The first and the last take every kernel.
    for (const GpuCase& each : random_count(1) > 1 ? cases : std::vector{cases.front(), cases.back()}) {
      const gpu::PrimitiveRecipe recipe(each.primitive, {.units = 1}, 256);
      for (const gpu::Stage& stage : recipe.stages) {
        const std::string log =
            compiler.compile(gpu::source_of(stage, cuda::header_for(stage)), gpu::kernel_name(stage.kind), 90, options)
                .log;
        EXPECT_THAT(log, ::testing::HasSubstr("bytes spill stores"));
        EXPECT_FALSE(std::regex_search(log, std::regex("[1-9][0-9]* bytes spill"))) << each.name << '\n' << log;
      }
    }
  }
}

}  // namespace
}  // namespace hone::impl
