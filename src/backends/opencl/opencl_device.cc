#include "backends/opencl/opencl_device.h"

#include <algorithm>

#include "backends/gpu/algorithm.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/gpu_engine.h"
#include "backends/opencl/abilities.h"
#include "base/fail.h"
#include "base/log.h"

namespace hone::impl::opencl {
namespace {

class OpenclProgram final : public gpu::Program {
 public:
  OpenclProgram(const Session& session, Compiled compiled)
      : session_(session),
        compiled_(std::move(compiled)),
        most_items_(session.shape_of(compiled_.kernel.get(), "", {}).most_items) {}

  size_t most_items() const override { return most_items_; }
  std::string binary() const override { return session_.binary_of(compiled_); }

  // A kernel object has one set of arguments, which enqueueing copies.
  void launch(const Arguments& arguments, const WorkSize& range, const WorkSize& local, void* queue) const override {
    const std::lock_guard lock(mutex_);
    cl_uint index = 0;
    const auto set = [&](auto value) {
      // NOLINTNEXTLINE(bugprone-sizeof-expression): OpenCL's handles are pointers.
      check(session_.api.clSetKernelArg(compiled_.kernel.get(), index++, sizeof value, &value), "clSetKernelArg");
    };
    for (const Address& tensor : arguments.tensors) {
      set(static_cast<cl_mem>(tensor.data));
      set(cl_ulong{tensor.offset});
    }
    set(cl_int{arguments.round});
    session_.enqueue(compiled_.kernel.get(), range, local, static_cast<cl_command_queue>(queue));
  }

 private:
  const Session& session_;
  const Compiled compiled_;
  const size_t most_items_;
  mutable std::mutex mutex_;
};

class OpenclDevice final : public gpu::GpuDevice {
 public:
  OpenclDevice(const std::string& library, size_t index, void* queue, Cache* binaries)
      : GpuDevice(binaries), session(library, index, static_cast<cl_command_queue>(queue)) {
    traits_ = traits_of(session);
    fingerprint_ =
        fmt::format("opencl: {}, {} units, driver {}", trimmed(session.device_info<std::string>(CL_DEVICE_NAME)),
                    traits_.units, session.device_info<std::string>(CL_DRIVER_VERSION));
    const auto floats = session.device_info<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
    build_options_ = build_options(floats);
    for (const std::string& shortfall : shortfalls(floats)) log_info(fmt::format("{}: {}", fingerprint_, shortfall));
    engines_.add(gpu::make_engines(*this, gpu::portable_algorithms()));
  }

  ~OpenclDevice() override {
    session.api.clFinish(session.queue());
    let_go();
  }

  std::string fingerprint() const override { return fingerprint_; }
  void* queue() const override { return session.queue(); }
  size_t memory_size() const override { return session.device_info<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE); }

  EngineList engines(bool with_vendors) const override { return engines_.list(with_vendors); }

  void* allocate(size_t bytes) const override {
    require_buffer(*this, int64_t(std::min<size_t>(bytes, INT64_MAX)), "a buffer");
    cl_int code = CL_SUCCESS;
    cl_mem memory =
        session.api.clCreateBuffer(session.context(), CL_MEM_READ_WRITE, std::max<size_t>(bytes, 1), nullptr, &code);
    check(code, "clCreateBuffer");
    return memory;
  }

  void release(void* memory) const noexcept override { session.api.clReleaseMemObject(static_cast<cl_mem>(memory)); }

  Place locate(Address address) const override {
    if (address.data == nullptr) return {};
    auto* memory = static_cast<cl_mem>(address.data);
    const auto ask = [&]<class T>(T, cl_mem_info property) {
      return query<T>(session.api.clGetMemObjectInfo, memory, property);
    };
    if (ask(cl_context{}, CL_MEM_CONTEXT) != session.context()) invalid("its buffer belongs to another OpenCL context");
    const size_t size = ask(size_t{}, CL_MEM_SIZE);
    cl_mem parent = ask(cl_mem{}, CL_MEM_ASSOCIATED_MEMOBJECT);
    return {parent != nullptr ? parent : memory, ask(size_t{}, CL_MEM_OFFSET) + address.offset,
            size - std::min(size, address.offset)};
  }

  void upload(Address to, const void* from, size_t bytes) const override {
    copy(session.api.clEnqueueWriteBuffer, to, from, bytes);
  }
  void download(void* to, Address from, size_t bytes) const override {
    copy(session.api.clEnqueueReadBuffer, from, to, bytes);
  }
  void synchronize() const override { check(session.api.clFinish(session.queue()), "clFinish"); }
  double time(const std::function<void()>& work) const override { return session.time(work); }

  // OpenCL cannot flush a cache, so it is filled with something else. Devices report only their first level, if any.
  void evict(Address /*memory*/, size_t /*bytes*/) const override {
    const size_t bytes = std::min(
        largest_buffer(),
        std::clamp<size_t>(2 * session.device_info<cl_ulong>(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE), 8 << 20, 64 << 20));
    displace_cache(bytes, [&](void* filler) {
      const std::array<cl_uint, 16> pattern{1};
      check(
          session.api.clEnqueueFillBuffer(session.queue(), static_cast<cl_mem>(filler), pattern.data(), sizeof pattern,
                                          0, bytes / sizeof pattern * sizeof pattern, 0, nullptr, nullptr),
          "clEnqueueFillBuffer");
    });
  }

  const Session session;

 private:
  std::string header(const gpu::Stage& /*stage*/) const override {
    return std::string(gpu::kernel_source("portable.cl"));
  }
  std::string compiler_version() const override {
    return session.device_info<std::string>(CL_DEVICE_VERSION) + build_options_;
  }

  std::unique_ptr<gpu::Program> compile(const gpu::Stage& stage, const std::string& source) const override {
    return std::make_unique<OpenclProgram>(session,
                                           session.compile(source, gpu::kernel_name(stage.kind), build_options_));
  }

  std::unique_ptr<gpu::Program> load(const gpu::Stage& stage, const std::string& binary) const override {
    return std::make_unique<OpenclProgram>(session, session.load(binary, gpu::kernel_name(stage.kind)));
  }

  template <class Enqueue, class Host>
  void copy(Enqueue enqueue, Address memory, Host* host, size_t bytes) const {
    synchronize();
    if (bytes == 0) return;
    if (const uint64_t room = locate(memory).room; bytes > room)
      invalid("cannot copy {} bytes: the buffer has {}", bytes, room);
    check(enqueue(session.queue(), static_cast<cl_mem>(memory.data), CL_TRUE, memory.offset, bytes, host, 0, nullptr,
                  nullptr),
          "a copy");
    // A blocking write returns once the host's memory is free, which may be before the buffer is written.
    synchronize();
  }

  std::string fingerprint_, build_options_;
  EngineSet engines_;
};

}  // namespace

std::unique_ptr<Device> make_device(const std::string& library, size_t index, void* queue, Cache* binaries) {
  return std::make_unique<OpenclDevice>(library, index, queue, binaries);
}

size_t count_devices(const std::string& library) { return Api(library).devices().size(); }

const Session& session_of(const Device& device) {
  const auto* own = dynamic_cast<const OpenclDevice*>(&device);
  if (own == nullptr) invalid("this needs a context with device=opencl");
  return own->session;
}

}  // namespace hone::impl::opencl
