// The memory kernels of a GPU, which are the one program of kernels/memory.cl.
#pragma once

#include <memory>

#include "backends/gpu/gpu_device.h"

namespace hone::impl::gpu {

// For work-groups of this many work-items.
Stage memory_stage(const Traits& traits, int64_t items);

// Throws if the device cannot compile them. The result must not outlive the device.
std::unique_ptr<MemoryKernels> make_memory_kernels(const GpuDevice& device);

}  // namespace hone::impl::gpu
