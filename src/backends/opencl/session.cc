#include "backends/opencl/session.h"

#include <algorithm>

#include "base/fail.h"
#include "base/integers.h"

namespace hone::impl::opencl {
namespace {

// While this thread is in Session::time(), the events of its kernels.
thread_local std::vector<Shared<cl_event>>* timed_events = nullptr;

}  // namespace

double device_seconds(std::span<const KernelTimes> kernels) {
  constexpr double kNanosecond = 1e-9;
  cl_ulong total = 0, reached = 0;
  for (const auto& [queued, start, end] : kernels) {
    // A device may start a kernel before the last one has ended.
    const cl_ulong from = queued < reached ? reached : std::max(start, reached);
    reached = std::max(from, end);
    total += reached - from;
  }
  return double(std::max<cl_ulong>(total, 1)) * kNanosecond;
}

Session::Session(const std::string& library, size_t index, cl_command_queue queue) : api(library) {
  if (queue != nullptr) {
    device_ = query<cl_device_id>(api.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
    auto* context = query<cl_context>(api.clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
    check(api.clRetainContext(context), "clRetainContext");
    context_.reset(context, api.clReleaseContext);
    check(api.clRetainCommandQueue(queue), "clRetainCommandQueue");
    queue_.reset(queue, api.clReleaseCommandQueue);
  } else {
    const std::vector<cl_device_id> devices = api.devices();
    if (index >= devices.size())
      fail(Status::unsupported, "the OpenCL devices are numbered from 0 to {}", devices.size() - 1);
    device_ = devices[index];
    const std::array<cl_context_properties, 3> properties{
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(device_info<cl_platform_id>(CL_DEVICE_PLATFORM)),
        0};
    context_ = create("clCreateContext", api.clReleaseContext, api.clCreateContext, properties.data(), 1U, &device_,
                      nullptr, nullptr);
    queue_ = new_queue(0);
  }
  timed_queue_ = new_queue(CL_QUEUE_PROFILING_ENABLE);
}

Shared<cl_command_queue> Session::new_queue(cl_command_queue_properties properties) const {
  return create("clCreateCommandQueue", api.clReleaseCommandQueue, api.clCreateCommandQueue, context(), device_,
                properties);
}

// OpenCL lets threads build programs at the same time, but Oclgrind then crashes.
std::unique_lock<std::mutex> Session::turn_to_build() const {
  if (!device_info<std::string>(CL_DEVICE_NAME).starts_with("Oclgrind")) return {};
  return std::unique_lock(build_mutex_);
}

Compiled Session::build(const Shared<cl_program>& program, const std::string& name, const std::string& options) const {
  const cl_int code = api.clBuildProgram(program.get(), 1, &device_, options.c_str(), nullptr, nullptr);
  if (code == CL_BUILD_PROGRAM_FAILURE) {
    fail(Status::device_error, "{} does not compile:\n{}", name,
         query<std::string>(api.clGetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG));
  }
  check(code, "clBuildProgram");
  return {program, create("clCreateKernel", api.clReleaseKernel, api.clCreateKernel, program.get(), name.c_str())};
}

Compiled Session::compile(const std::string& source, const std::string& name, const std::string& options) const {
  const auto turn = turn_to_build();
  const char* text = source.c_str();
  return build(create("clCreateProgramWithSource", api.clReleaseProgram, api.clCreateProgramWithSource, context(), 1U,
                      &text, nullptr),
               name, options);
}

Compiled Session::load(const std::string& binary, const std::string& name) const {
  const auto turn = turn_to_build();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const size_t size = binary.size();
  return build(create("clCreateProgramWithBinary", api.clReleaseProgram, api.clCreateProgramWithBinary, context(), 1U,
                      &device_, &size, &bytes, nullptr),
               name, "");
}

// A program has a place for each device of its context, and a caller's context may have several.
std::string Session::binary_of(const Compiled& compiled) const {
  const size_t count = query<cl_uint>(api.clGetProgramInfo, compiled.program.get(), CL_PROGRAM_NUM_DEVICES);
  const auto ask = [&]<class T>(cl_program_info property, std::vector<T> values) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): OpenCL's handles are pointers.
    check(api.clGetProgramInfo(compiled.program.get(), property, count * sizeof(T), values.data(), nullptr),
          "clGetProgramInfo");
    return values;
  };
  const std::vector devices = ask(CL_PROGRAM_DEVICES, std::vector<cl_device_id>(count));
  const size_t own = std::ranges::find(devices, device_) - devices.begin();
  if (own == count) return "";
  std::string binary(ask(CL_PROGRAM_BINARY_SIZES, std::vector<size_t>(count))[own], '\0');
  std::vector<char*> targets(count);
  targets[own] = binary.data();
  if (!binary.empty()) ask(CL_PROGRAM_BINARIES, targets);
  return binary;
}

StageShape Session::shape_of(cl_kernel kernel, const std::string& id, const WorkSize& range) const {
  std::vector<size_t> sides(std::max<size_t>(3, device_info<cl_uint>(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS)), 1);
  check(
      api.clGetDeviceInfo(device_, CL_DEVICE_MAX_WORK_ITEM_SIZES, sides.size() * sizeof(size_t), sides.data(), nullptr),
      "clGetDeviceInfo");
  StageShape shape{"",
                   id,
                   range,
                   kDriversChoice,
                   {sides[0], sides[1], sides[2]},
                   device_info<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE)};
  if (kernel == nullptr) return shape;
  shape.most_items = query<size_t>(api.clGetKernelWorkGroupInfo, kernel, device_, CL_KERNEL_WORK_GROUP_SIZE);
  shape.local = query<WorkSize>(api.clGetKernelWorkGroupInfo, kernel, device_, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  if (shape.local != kDriversChoice) shape.id.clear();
  return shape;
}

void Session::enqueue(cl_kernel kernel, WorkSize range, const WorkSize& local, cl_command_queue queue,
                      cl_uint rank) const {
  if (queue == nullptr) queue = timed_events != nullptr ? timed_queue_.get() : queue_.get();
  const auto properties = query<cl_command_queue_properties>(api.clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
  const auto keep_order = [&] {
    if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
      check(api.clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr), "clEnqueueBarrierWithWaitList");
  };
  const bool chosen = local != kDriversChoice;
  for (size_t i = 0; chosen && i < range.size(); ++i) range[i] = round_up(int64_t(range[i]), int64_t(local[i]));
  cl_event event = nullptr;
  keep_order();
  check(api.clEnqueueNDRangeKernel(queue, kernel, rank, nullptr, range.data(), chosen ? local.data() : nullptr, 0,
                                   nullptr, timed_events != nullptr ? &event : nullptr),
        "clEnqueueNDRangeKernel");
  keep_order();
  if (timed_events != nullptr) timed_events->emplace_back(event, api.clReleaseEvent);
}

double Session::time(const std::function<void()>& work) const {
  check(api.clFinish(queue()), "clFinish");
  std::vector<Shared<cl_event>> events;
  timed_events = &events;
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  timed_events = nullptr;
  check(api.clFinish(timed_queue_.get()), "clFinish");
  if (failure) std::rethrow_exception(failure);
  std::vector<KernelTimes> kernels;
  for (const Shared<cl_event>& event : events) {
    const auto when = [&](cl_profiling_info what) {
      return query<cl_ulong>(api.clGetEventProfilingInfo, event.get(), what);
    };
    kernels.push_back(
        {when(CL_PROFILING_COMMAND_QUEUED), when(CL_PROFILING_COMMAND_START), when(CL_PROFILING_COMMAND_END)});
  }
  return device_seconds(kernels);
}

}  // namespace hone::impl::opencl
