// The memory kernels of a GPU, which are the one program of kernels/memory.cl.
#pragma once

#include <memory>

#include "backends/gpu/gpu_device.h"

namespace hone::impl::gpu {

// Throws if the device cannot compile them. The result must not outlive the device.
std::unique_ptr<MemoryKernels> make_memory_kernels(const GpuDevice& device);

}  // namespace hone::impl::gpu
