// What the GPU engines know of a device.
#pragma once

#include <cstdint>

#include "engine/staged_kernel.h"

namespace hone::impl::gpu {

struct Traits {
  bool is_cpu = false;  // Work-items then run one after the other, and only vectors fill its lanes.
  bool doubles = true;
  int64_t units = 1;
  int64_t native_width = 1;  // In floats.
  int64_t most_items = 256;  // In a work-group, in all and on each axis.
  WorkSize most_sizes = {256, 256, 64};
  int64_t local_bytes = 32 << 10;
  int64_t largest_buffer = INT64_MAX;
  int64_t capability = 0;    // CUDA's compute capability, as 80 for 8.0.
  int64_t launch_bytes = 0;  // The most local memory that a launch can give, beyond what a kernel may declare.
  bool fast_local = true;    // Whether local memory is faster than global memory. On Mali it is the same memory.
  bool halves = false;       // Whether kernels can compute in f16.
};

// The alignment of a tensor whose problem states none.
constexpr int64_t kDefaultAlignment = 16;

}  // namespace hone::impl::gpu
