// What an OpenCL device can do, as it says itself, and what follows from that for hone's kernels.
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/traits.h"
#include "backends/opencl/session.h"

namespace hone::impl::opencl {

gpu::Traits traits_of(const Session& session);

// These two take the device's CL_DEVICE_SINGLE_FP_CONFIG.
std::string build_options(cl_device_fp_config floats);
// A sentence for each way in which its f32 falls short of IEEE 754, even with those options.
std::vector<std::string> shortfalls(cl_device_fp_config floats);

}  // namespace hone::impl::opencl
