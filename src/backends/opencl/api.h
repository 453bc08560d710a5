// The OpenCL 1.2 functions that hone calls, from a library that is opened at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/library.h"

namespace hone::impl::opencl {

// Throws, naming the call and the code. Lack of memory or resources is a Status::out_of_memory.
void check(cl_int code, std::string_view call);

// An object of OpenCL's, released when the last copy goes.
template <class Handle>
using Shared = std::shared_ptr<std::remove_pointer_t<Handle>>;

struct Api {
  // An empty path stands for the usual places.
  explicit Api(const std::string& path);

  // GPUs first. Throws Status::unsupported, saying what to install, if there are none.
  std::vector<cl_device_id> devices() const;

  const Library library;
  HONE_FUNCTION(clGetPlatformIDs);
  HONE_FUNCTION(clGetDeviceIDs);
  HONE_FUNCTION(clGetDeviceInfo);
  HONE_FUNCTION(clCreateContext);
  HONE_FUNCTION(clRetainContext);
  HONE_FUNCTION(clReleaseContext);
  HONE_FUNCTION(clCreateCommandQueue);
  HONE_FUNCTION(clGetCommandQueueInfo);
  HONE_FUNCTION(clRetainCommandQueue);
  HONE_FUNCTION(clReleaseCommandQueue);
  HONE_FUNCTION(clFinish);
  HONE_FUNCTION(clCreateBuffer);
  HONE_FUNCTION(clCreateSubBuffer);
  HONE_FUNCTION(clGetMemObjectInfo);
  HONE_FUNCTION(clReleaseMemObject);
  HONE_FUNCTION(clEnqueueReadBuffer);
  HONE_FUNCTION(clEnqueueWriteBuffer);
  HONE_FUNCTION(clEnqueueFillBuffer);
  HONE_FUNCTION(clEnqueueBarrierWithWaitList);
  HONE_FUNCTION(clCreateProgramWithSource);
  HONE_FUNCTION(clCreateProgramWithBinary);
  HONE_FUNCTION(clBuildProgram);
  HONE_FUNCTION(clGetProgramInfo);
  HONE_FUNCTION(clGetProgramBuildInfo);
  HONE_FUNCTION(clReleaseProgram);
  HONE_FUNCTION(clCreateKernel);
  HONE_FUNCTION(clGetKernelInfo);
  HONE_FUNCTION(clGetKernelWorkGroupInfo);
  HONE_FUNCTION(clSetKernelArg);
  HONE_FUNCTION(clReleaseKernel);
  HONE_FUNCTION(clEnqueueNDRangeKernel);
  HONE_FUNCTION(clGetEventProfilingInfo);
  HONE_FUNCTION(clReleaseEvent);
};

// What one of the clGet...Info functions says, given its arguments up to the name of the property.
template <class T, class Getter, class... Keys>
T query(Getter getter, Keys... keys) {
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    size_t size = 0;
    check(getter(keys..., 0, nullptr, &size), "a query");
    value.resize(size);
    check(getter(keys..., size, value.data(), nullptr), "a query");
    value.resize(std::min(value.size(), value.find('\0')));
  } else {
    check(getter(keys..., sizeof(T), &value, nullptr), "a query");  // NOLINT(bugprone-sizeof-expression): handles too.
  }
  return value;
}

// Calls one of the clCreate... functions, whose last argument takes the code.
template <class Release, class Create, class... Arguments>
auto create(std::string_view call, Release release, Create function, Arguments... arguments) {
  cl_int code = CL_SUCCESS;
  const auto handle = function(arguments..., &code);
  check(code, call);
  return Shared<std::remove_const_t<decltype(handle)>>(handle, release);
}

}  // namespace hone::impl::opencl
