// hone's own kernels as CUDA has them.
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/algorithm.h"

namespace hone::impl::cuda {

constexpr int64_t kHopper = 90;  // Its compute capability. Later GPUs lack its instructions.

gpu::Algorithm tensor_algorithm();
gpu::Algorithm wgmma_algorithm();
gpu::Algorithm patches_algorithm();

// The portable engines, and those for tensor cores.
inline std::vector<gpu::Algorithm> own_algorithms() {
  std::vector<gpu::Algorithm> all = gpu::portable_algorithms();
  all.push_back(tensor_algorithm());
  all.push_back(wgmma_algorithm());
  all.push_back(patches_algorithm());
  return all;
}

inline bool needs_hopper(const gpu::Algorithm& algorithm) {
  return algorithm.info.name == "wgmma" || algorithm.info.name == "patches";
}

// A grid has at most 65535 blocks in y and in z. A stage that might need more is launched as a line of blocks.
inline bool grid_is_a_line(const WorkSize& range) { return std::max(range[1], range[2]) > 65535; }

// What comes between a stage's macros and the kernels' common part.
inline std::string header_for(const gpu::Stage& stage) {
  return std::string(grid_is_a_line(stage.range) ? "#define GRID_IS_A_LINE 1" : "#define GRID_IS_A_LINE 0")
      .append(gpu::kernel_source("ptx.cuh"))
      .append(stage.maps.empty() ? "" : gpu::kernel_source("hopper.cuh"))
      .append(gpu::kernel_source("portable.cuh"))
      .append(stage.shared_bytes == 0 ? "" : gpu::kernel_source("tiles.cuh"));
}

inline const std::vector<std::string> kCompilerOptions{"--std=c++17", "--device-as-default-execution-space"};

}  // namespace hone::impl::cuda
