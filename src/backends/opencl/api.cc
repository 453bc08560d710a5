#include "backends/opencl/api.h"

#include <algorithm>
#include <mutex>

#include "base/fail.h"
#include "base/fork.h"

namespace hone::impl::opencl {
namespace {

constexpr std::string_view kAdvice =
    "install your GPU's OpenCL driver, or Debian's pocl-opencl-icd to run on the CPU, or name the library with "
    "opencl_library=PATH";

// Phones keep it in a vendor's folder.
const std::vector<std::string> kUsualPaths{"libOpenCL.so.1", "libOpenCL.so", "/vendor/lib64/libOpenCL.so",
                                           "/system/vendor/lib64/libOpenCL.so", "/vendor/lib64/egl/libGLES_mali.so"};

std::string name_of(cl_int code) {
#define HONE_NAME(each) \
  if (code == (each)) return #each
  HONE_NAME(CL_DEVICE_NOT_AVAILABLE);
  HONE_NAME(CL_COMPILER_NOT_AVAILABLE);
  HONE_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
  HONE_NAME(CL_OUT_OF_RESOURCES);
  HONE_NAME(CL_OUT_OF_HOST_MEMORY);
  HONE_NAME(CL_BUILD_PROGRAM_FAILURE);
  HONE_NAME(CL_INVALID_VALUE);
  HONE_NAME(CL_INVALID_CONTEXT);
  HONE_NAME(CL_INVALID_COMMAND_QUEUE);
  HONE_NAME(CL_INVALID_MEM_OBJECT);
  HONE_NAME(CL_INVALID_BINARY);
  HONE_NAME(CL_INVALID_BUILD_OPTIONS);
  HONE_NAME(CL_INVALID_KERNEL_NAME);
  HONE_NAME(CL_INVALID_KERNEL);
  HONE_NAME(CL_INVALID_ARG_INDEX);
  HONE_NAME(CL_INVALID_ARG_VALUE);
  HONE_NAME(CL_INVALID_ARG_SIZE);
  HONE_NAME(CL_INVALID_KERNEL_ARGS);
  HONE_NAME(CL_INVALID_WORK_GROUP_SIZE);
  HONE_NAME(CL_INVALID_WORK_ITEM_SIZE);
  HONE_NAME(CL_INVALID_BUFFER_SIZE);
  HONE_NAME(CL_INVALID_GLOBAL_WORK_SIZE);
#undef HONE_NAME
  return fmt::format("error {}", code);
}

}  // namespace

void check(cl_int code, std::string_view call) {
  if (code == CL_SUCCESS) return;
  const bool lacking =
      code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES || code == CL_OUT_OF_HOST_MEMORY;
  fail(lacking ? Status::out_of_memory : Status::device_error, "OpenCL: {} failed with {}", call, name_of(code));
}

Api::Api(const std::string& path) : library(path.empty() ? kUsualPaths : std::vector{path}, kAdvice) {
  static constinit ThreadedLibrary driver("OpenCL");
  driver.use();
}

std::vector<cl_device_id> Api::devices() const {
  // Some drivers tell a second thread that there are no devices while the first is still finding them.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  cl_uint count = 0;
  if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0)
    fail(Status::unsupported, "there is no OpenCL platform; {}", kAdvice);
  std::vector<cl_platform_id> platforms(count);
  check(clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");
  std::vector<cl_device_id> all;
  for (cl_platform_id platform : platforms) {
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
    all.resize(all.size() + count);
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, all.data() + all.size() - count, nullptr),
          "clGetDeviceIDs");
  }
  if (all.empty()) fail(Status::unsupported, "no OpenCL platform has a device; {}", kAdvice);
  std::stable_partition(all.begin(), all.end(), [&](cl_device_id id) {
    return (query<cl_device_type>(clGetDeviceInfo, id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
  });
  return all;
}

}  // namespace hone::impl::opencl
