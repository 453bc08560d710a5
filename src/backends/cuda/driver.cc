#include "backends/cuda/driver.h"

#include <algorithm>

#include "backends/cuda/libraries.h"
#include "backends/gpu/kernel_source.h"
#include "base/fail.h"
#include "base/fork.h"
#include "base/stopwatch.h"

namespace hone::impl::cuda {

DriverApi::DriverApi(const std::string& folder)
    : library(open_library(folder, {"libcuda.so.1"},
                           "install NVIDIA's driver, or name its folder with cuda_libraries=PATH")) {
  static constinit ThreadedLibrary driver("CUDA");
  driver.use();
  try {
    check(cuInit(0), "cuInit");
    check(cuDeviceGetCount(&device_count), "cuDeviceGetCount");
  } catch (const Error& error) {
    fail(Status::unsupported, "{}", error.what());
  }
  if (device_count == 0) fail(Status::unsupported, "NVIDIA's driver has no device");
}

void DriverApi::check(CUresult code, std::string_view call) const {
  if (code == CUDA_SUCCESS) return;
  const char* name = nullptr;
  if (cuGetErrorName(code, &name) != CUDA_SUCCESS) name = "an unknown error";
  const bool lacking = code == CUDA_ERROR_OUT_OF_MEMORY || code == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  fail(lacking ? Status::out_of_memory : Status::device_error, "CUDA: {} failed with {}", call, name);
}

Driver::Current::Current(const Driver& driver) : api_(driver.api) {
  api_.check(api_.cuCtxPushCurrent(driver.context_.get()), "cuCtxPushCurrent");
}

Driver::Current::~Current() {
  CUcontext popped = nullptr;
  api_.cuCtxPopCurrent(&popped);
}

Driver::Driver(const std::string& folder, size_t index, CUstream stream) : api(folder) {
  if (index >= size_t(api.device_count))
    fail(Status::unsupported, "the CUDA devices are numbered from 0 to {}", api.device_count - 1);
  api.check(api.cuDeviceGet(&device_, int(index)), "cuDeviceGet");
  CUcontext context = nullptr;
  api.check(api.cuDevicePrimaryCtxRetain(&context, device_), "cuDevicePrimaryCtxRetain");
  context_.reset(context, [this](CUcontext) { api.cuDevicePrimaryCtxRelease(device_); });
  if (stream != nullptr) {
    call("cuStreamGetCtx", api.cuStreamGetCtx, stream, &context);
    if (context != context_.get()) invalid("the stream does not belong to this device's primary context");
    stream_.reset(stream, [](CUstream) {});
    return;
  }
  // It waits for the default stream, on which a caller may have copied the tensors.
  call("cuStreamCreate", api.cuStreamCreate, &stream, CU_STREAM_DEFAULT);
  stream_.reset(stream, [this](CUstream own) { quietly([&] { api.cuStreamDestroy(own); }); });
}

void Driver::quietly(const std::function<void()>& action) const noexcept {
  CUcontext context = context_.get();
  if (api.cuCtxPushCurrent(context) != CUDA_SUCCESS) return;
  action();
  api.cuCtxPopCurrent(&context);
}

int Driver::attribute(CUdevice_attribute which) const {
  int value = 0;
  api.check(api.cuDeviceGetAttribute(&value, which, device_), "cuDeviceGetAttribute");
  return value;
}

int Driver::version() const {
  int number = 0;
  api.check(api.cuDriverGetVersion(&number), "cuDriverGetVersion");
  return number;
}

int Driver::capability() const {
  return attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
         attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

// CUDA 13 dropped the GPUs before Turing.
int Driver::newest_toolkit() const { return version() >= 13000 && capability() >= 75 ? 13 : 12; }

std::shared_ptr<CUfunc_st> Driver::load(const std::string& image, const std::string& name) const {
  CUmodule handle = nullptr;
  call("cuModuleLoadData", api.cuModuleLoadData, &handle, image.c_str());
  const std::shared_ptr<CUmod_st> module(handle, [this](CUmodule own) { quietly([&] { api.cuModuleUnload(own); }); });
  CUfunction function = nullptr;
  call("cuModuleGetFunction", api.cuModuleGetFunction, &function, handle, name.c_str());
  return {module, function};
}

std::optional<std::vector<size_t>> Driver::parameter_sizes(CUfunction function) const {
  constexpr const char* kName = "cuFuncGetParamInfo";  // Older headers do not declare it.
  if (!api.library.has(kName)) return std::nullopt;
  auto* const get = api.library.function<CUresult(CUfunction, size_t, size_t*, size_t*)>(kName);
  const Current current(*this);
  for (std::vector<size_t> sizes;;) {
    size_t offset = 0, size = 0;
    const CUresult code = get(function, sizes.size(), &offset, &size);
    if (code == CUDA_ERROR_INVALID_VALUE) return sizes;  // It is past the last.
    if (code != CUDA_SUCCESS) return std::nullopt;
    sizes.push_back(size);
  }
}

void Driver::launch(CUfunction function, const WorkSize& grid, const WorkSize& block, size_t shared_bytes,
                    void** arguments, void* callers, bool starts_early) const {
  if (std::ranges::max(grid) > INT32_MAX)
    fail(Status::out_of_memory, "a grid of {} blocks is beyond CUDA", fmt::join(grid, "x"));
  CUlaunchAttribute early{};
  early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{unsigned(grid[0]),      unsigned(grid[1]),  unsigned(grid[2]),
                              unsigned(block[0]),     unsigned(block[1]), unsigned(block[2]),
                              unsigned(shared_bytes), stream(callers),    &early,
                              starts_early ? 1U : 0U};
  call("cuLaunchKernelEx", api.cuLaunchKernelEx, &config, function, arguments, nullptr);
}

CUtensorMap Driver::encode(const gpu::TensorMap& map, void* address) const {
  constexpr cuuint32_t kRank = 4;
  // The copy engine rounds what it reads as tf32. Left to itself, a tensor core would truncate.
  const CUtensorMapDataType type = map.type == Type::tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                                   : bits(map.type) == 32 ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                                                          : CU_TENSOR_MAP_DATA_TYPE_UINT16;
  const int64_t line = bytes_of(map.type, map.box[0]);
  const CUtensorMapSwizzle swizzle = !map.swizzled ? CU_TENSOR_MAP_SWIZZLE_NONE
                                     : line == 128 ? CU_TENSOR_MAP_SWIZZLE_128B
                                     : line == 64  ? CU_TENSOR_MAP_SWIZZLE_64B
                                                   : CU_TENSOR_MAP_SWIZZLE_32B;
  std::array<cuuint64_t, kRank> extents{}, strides{};
  for (size_t i = 0; i < kRank; ++i) {
    extents[i] = map.dims[i].extent;
    strides[i] = extents[i] == 1 ? 16 : bytes_of(map.type, map.dims[i].stride);
  }
  std::array<cuuint32_t, kRank> box{cuuint32_t(map.box[0]), cuuint32_t(map.box[1]), cuuint32_t(map.box[2]), 1},
      steps{1, 1, 1, 1};
  CUtensorMap encoded{};
  if (!map.windows) {
    call("cuTensorMapEncodeTiled", api.cuTensorMapEncodeTiled, &encoded, type, kRank, address, extents.data(),
         &strides[1], box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
         CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return encoded;
  }
  std::array<int, 2> lower{}, upper{};
  for (size_t i = 0; i < lower.size(); ++i) {
    lower[i] = int(map.windows->first[i]);
    upper[i] = int(map.windows->last[i] + 1 - map.dims[1 + i].extent);
    steps[1 + i] = map.windows->stride[i];
  }
  call("cuTensorMapEncodeIm2col", api.cuTensorMapEncodeIm2col, &encoded, type, kRank, address, extents.data(),
       &strides[1], lower.data(), upper.data(), box[0], box[1], steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
       CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return encoded;
}

double Driver::time(const std::function<void()>& work) const {
  constexpr double kCyclesPerSecond = 2e9;
  const std::lock_guard lock(timing_);
  if (!wait_) wait_ = load(std::string(gpu::kernel_source("wait.ptx")), "hone_wait");
  std::array<std::shared_ptr<CUevent_st>, 2> events;
  for (auto& event : events) {
    CUevent handle = nullptr;
    call("cuEventCreate", api.cuEventCreate, &handle, CU_EVENT_DEFAULT);
    event.reset(handle, [this](CUevent own) { quietly([&] { api.cuEventDestroy(own); }); });
  }
  auto cycles = uint64_t(std::clamp(2 * enqueueing_seconds_, 3e-4, 5e-3) * kCyclesPerSecond);
  void* argument = &cycles;
  launch(wait_.get(), {1, 1, 1}, {1, 1, 1}, 0, &argument, nullptr);
  const Stopwatch watch;
  call("cuEventRecord", api.cuEventRecord, events[0].get(), stream());
  work();
  call("cuEventRecord", api.cuEventRecord, events[1].get(), stream());
  enqueueing_seconds_ = watch.seconds();
  call("cuStreamSynchronize", api.cuStreamSynchronize, stream());
  float milliseconds = 0;
  call("cuEventElapsedTime", api.elapsed_time, &milliseconds, events[0].get(), events[1].get());
  return std::max(1e-9, double(milliseconds) / 1e3);
}

}  // namespace hone::impl::cuda
