#include "backends/opencl/abilities.h"

#include <CL/cl_ext.h>

#include <algorithm>

namespace hone::impl::opencl {

gpu::Traits traits_of(const Session& session) {
  const StageShape limits = session.shape_of(nullptr, "", {});
  const auto type = session.device_info<cl_device_type>(CL_DEVICE_TYPE);
  const auto extensions = session.device_info<std::string>(CL_DEVICE_EXTENSIONS);
  const auto has = [&](std::string_view extension) { return extensions.find(extension) != std::string::npos; };
  return {.is_cpu = (type & CL_DEVICE_TYPE_CPU) != 0 && (type & CL_DEVICE_TYPE_GPU) == 0,
          .doubles = has("cl_khr_fp64"),
          .units = session.device_info<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS),
          .native_width = std::clamp<int64_t>(session.device_info<cl_uint>(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT), 1, 16),
          .most_items = int64_t(std::min(limits.most_items, limits.most_sizes[0])),
          .most_sizes = limits.most_sizes,
          .local_bytes = int64_t(session.device_info<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE)),
          .largest_buffer = int64_t(session.device_info<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
          .fast_local = session.device_info<cl_device_local_mem_type>(CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL,
          // The extension also permits rounding toward zero, whose errors would all add up.
          .halves = has("cl_khr_fp16") &&
                    (session.device_info<cl_device_fp_config>(CL_DEVICE_HALF_FP_CONFIG) & CL_FP_ROUND_TO_NEAREST) != 0};
}

// A device that lacks the ability refuses the option.
std::string build_options(cl_device_fp_config floats) {
  return std::string("-cl-std=CL1.2 -w") +
         ((floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0 ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

std::vector<std::string> shortfalls(cl_device_fp_config floats) {
  std::vector<std::string> all;
  if ((floats & CL_FP_DENORM) == 0) all.emplace_back("it may treat subnormal numbers as zero");
  if ((floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) == 0)
    all.emplace_back("its quotients and square roots may be wrong by three units in the last place");
  return all;
}

}  // namespace hone::impl::opencl
