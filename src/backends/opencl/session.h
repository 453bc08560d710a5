// One OpenCL device with its context and queue: building, launching and timing, for any kernel.
#pragma once

#include "backends/opencl/api.h"
#include "engine/staged_kernel.h"

#include <functional>
#include <mutex>
#include <span>

namespace hone::impl::opencl {

// A program's one kernel.
struct Compiled {
  Shared<cl_program> program;
  Shared<cl_kernel> kernel;
};

// When a kernel was enqueued, started and ended, in the device's nanoseconds.
struct KernelTimes {
  cl_ulong queued, start, end;
};
// From the start of the first kernel to the end of the last, without the gaps in which the device waited for the host:
// those before a kernel that was not yet enqueued when the one before it ended. It is at least a nanosecond.
double device_seconds(std::span<const KernelTimes> kernels);

class Session {
 public:
  // Adopts `queue` with its context and device, or if that is null opens device number `index`.
  Session(const std::string& library, size_t index, cl_command_queue queue);

  template <class T>
  T device_info(cl_device_info property) const {
    return query<T>(api.clGetDeviceInfo, device_, property);
  }
  cl_context context() const { return context_.get(); }
  cl_command_queue queue() const { return queue_.get(); }

  // A build error carries the compiler's log.
  Compiled compile(const std::string& source, const std::string& name, const std::string& options) const;
  Compiled load(const std::string& binary, const std::string& name) const;
  std::string binary_of(const Compiled& compiled) const;
  // What limits the kernel's local size. A kernel that requires one size gets no id, and that as its `local`.
  StageShape shape_of(cl_kernel kernel, const std::string& id, const WorkSize& range) const;

  // Rounds the range up to the local size. A null queue is the session's own.
  void enqueue(cl_kernel kernel, WorkSize range, const WorkSize& local, cl_command_queue queue, cl_uint rank = 3) const;
  // Of the kernels that `work` enqueues on this thread, as device_seconds() counts it.
  double time(const std::function<void()>& work) const;

  const Api api;

 private:
  Compiled build(const Shared<cl_program>& program, const std::string& name, const std::string& options) const;
  std::unique_lock<std::mutex> turn_to_build() const;
  Shared<cl_command_queue> new_queue(cl_command_queue_properties properties) const;

  cl_device_id device_;
  Shared<cl_context> context_;
  // Profiling slows a queue down, and a caller's may not have it, so timed work has a queue of its own.
  Shared<cl_command_queue> queue_, timed_queue_;
  mutable std::mutex build_mutex_;
};

}  // namespace hone::impl::opencl
