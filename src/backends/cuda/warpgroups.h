// What the engines for Hopper's tensor cores share, as their kernels share kernels/warpgroups.cuh.
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/algorithm.h"

namespace hone::impl::cuda {

// Whether the device has wgmma, that takes the problem's types, and the copy engine can write its rows.
bool suits_warpgroups(const gpu::Setting& setting);

// The registers that each thread may have, if so many warps share a multiprocessor.
inline int64_t registers_for(int64_t warps) {
  // A quarter of a multiprocessor has 512 for each lane.
  return std::min<int64_t>(512 / ceil_div(warps, 4) / 8 * 8, 248);
}

// A kernel that keeps its busiest multiprocessor at work for these cycles, and moves each tensor once. The constants of
// both engines' models are fitted to an H100's times, which bench/candidates.cc gives.
gpu::Cost warpgroup_kernel(const gpu::Setting& setting, double cycles);

// The buffers through which C and D pass.
struct Panels {
  // Each warp has `count` of them. They are as wide as `columns` permits, up to `line` bytes.
  Panels(Type d, int64_t columns, int64_t line, int64_t count);

  std::string macros() const;
  // Those of C and of D, whose boxes have `lines` of their 16 rows along the second dimension.
  std::vector<gpu::TensorMap> maps(const Problem& problem, const gpu::Nest& nest, gpu::TensorMap d,
                                   int64_t lines) const;

  int64_t width, line_bytes, slots, bytes_of_a_warp;
};

constexpr int64_t kBarrierBytes = 1024;

// Where wgmma finds A.
enum class Source { lines, transposed_lines, registers };

// An instruction names each of its sums, so its text depends on their number.
std::string instruction_macros(Type type, int64_t columns, Source a, bool b_transposed);

}  // namespace hone::impl::cuda
