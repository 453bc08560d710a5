// One CUDA device with its primary context and a stream: loading, launching and timing, for any kernel.
#pragma once

#include <cuda.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "backends/gpu/tensor_map.h"
#include "base/library.h"
#include "engine/staged_kernel.h"

namespace hone::impl::cuda {

struct DriverApi {
  // Also starts the driver. Throws Status::unsupported, saying why, if there is no device.
  explicit DriverApi(const std::string& folder);

  // Throws, naming the call and the code. Lack of memory or resources is a Status::out_of_memory.
  void check(CUresult code, std::string_view call) const;

  const Library library;
  int device_count = 0;
  HONE_FUNCTION(cuInit);
  HONE_FUNCTION(cuGetErrorName);
  HONE_FUNCTION(cuDriverGetVersion);
  HONE_FUNCTION(cuDeviceGetCount);
  HONE_FUNCTION(cuDeviceGet);
  HONE_FUNCTION(cuDeviceGetName);
  HONE_FUNCTION(cuDeviceGetAttribute);
  HONE_FUNCTION(cuDeviceTotalMem);
  HONE_FUNCTION(cuDevicePrimaryCtxRetain);
  HONE_FUNCTION(cuDevicePrimaryCtxRelease);
  HONE_FUNCTION(cuCtxPushCurrent);
  HONE_FUNCTION(cuCtxPopCurrent);
  HONE_FUNCTION(cuStreamCreate);
  HONE_FUNCTION(cuStreamGetCtx);
  HONE_FUNCTION(cuStreamSynchronize);
  HONE_FUNCTION(cuStreamDestroy);
  HONE_FUNCTION(cuMemAlloc);
  HONE_FUNCTION(cuMemFree);
  HONE_FUNCTION(cuMemcpyHtoDAsync);
  HONE_FUNCTION(cuMemcpyDtoHAsync);
  HONE_FUNCTION(cuMemsetD32Async);
  HONE_FUNCTION(cuModuleLoadData);
  HONE_FUNCTION(cuModuleGetFunction);
  HONE_FUNCTION(cuModuleGetGlobal);
  HONE_FUNCTION(cuModuleUnload);
  HONE_FUNCTION(cuFuncGetModule);
  HONE_FUNCTION(cuFuncGetAttribute);
  HONE_FUNCTION(cuFuncSetAttribute);
  HONE_FUNCTION(cuLaunchKernelEx);
  HONE_FUNCTION(cuTensorMapEncodeTiled);
  HONE_FUNCTION(cuTensorMapEncodeIm2col);
  HONE_FUNCTION(cuEventCreate);
  HONE_FUNCTION(cuEventRecord);
  HONE_FUNCTION(cuEventDestroy);
  // By its first name, as drivers before 12.8 lack the second.
  decltype(&::cuEventElapsedTime) elapsed_time = library.function<decltype(::cuEventElapsedTime)>("cuEventElapsedTime");
};

class Driver {
 public:
  // Adopts `stream`, unless that is null.
  Driver(const std::string& folder, size_t index, CUstream stream);

  // Makes the context the thread's current one for as long as it lives.
  class Current {
   public:
    explicit Current(const Driver& driver);
    ~Current();
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

   private:
    const DriverApi& api_;
  };

  // Calls a function of the API in the context, and checks its result.
  template <class Function, class... Arguments>
  void call(std::string_view name, Function function, Arguments... arguments) const {
    const Current current(*this);
    api.check(function(arguments...), name);
  }
  // For destructors: it runs `action` in the context if that can still be done.
  void quietly(const std::function<void()>& action) const noexcept;

  int attribute(CUdevice_attribute which) const;
  // As 13000 for 13.0, and as 75 for 7.5.
  int version() const;
  int capability() const;
  // The major version of the newest toolkit whose code the driver and the device can run.
  int newest_toolkit() const;
  CUdevice device() const { return device_; }
  // The caller's if that is not null.
  CUstream stream(void* callers = nullptr) const {
    return callers != nullptr ? static_cast<CUstream>(callers) : stream_.get();
  }
  // The function keeps its module loaded. It must not outlive the driver.
  std::shared_ptr<CUfunc_st> load(const std::string& image, const std::string& name) const;
  // In bytes. Nothing if the driver cannot tell, as those before 12.4 cannot.
  std::optional<std::vector<size_t>> parameter_sizes(CUfunction function) const;
  // A kernel that `starts_early` may begin while the one ahead of it runs, and must wait for that by itself.
  void launch(CUfunction function, const WorkSize& grid, const WorkSize& block, size_t shared_bytes, void** arguments,
              void* callers, bool starts_early = false) const;
  // The parameter by which a kernel knows the tensor at this address.
  CUtensorMap encode(const gpu::TensorMap& map, void* address) const;
  // By events. The stream is kept waiting while `work` enqueues, so that the time of launching is left out.
  double time(const std::function<void()>& work) const;

  const DriverApi api;

 private:
  CUdevice device_ = 0;
  std::shared_ptr<CUctx_st> context_;
  std::shared_ptr<CUstream_st> stream_;
  mutable std::mutex timing_;
  mutable std::shared_ptr<CUfunc_st> wait_;
  mutable double enqueueing_seconds_ = 0;  // Of the last timing.
};

}  // namespace hone::impl::cuda
