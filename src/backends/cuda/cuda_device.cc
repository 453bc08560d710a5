#include "backends/cuda/cuda_device.h"

#include <algorithm>

#include "backends/cuda/compiler.h"
#include "backends/cuda/driver.h"
#include "backends/cuda/own_engines.h"
#include "backends/cuda/vendors.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/gpu_engine.h"
#include "base/fail.h"

namespace hone::impl::cuda {
namespace {

CUdeviceptr pointer_of(Address address) { return reinterpret_cast<CUdeviceptr>(address.data) + address.offset; }

class CudaProgram final : public gpu::Program {
 public:
  CudaProgram(const Driver& driver, const gpu::Stage& stage, std::string cubin)
      : driver_(driver),
        cubin_(std::move(cubin)),
        function_(driver.load(cubin_, gpu::kernel_name(stage.kind))),
        shared_bytes_(stage.shared_bytes),
        starts_early_(driver.capability() >= kHopper) {
    driver.call("cuFuncGetAttribute", driver.api.cuFuncGetAttribute, &most_items_,
                CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function_.get());
    if (shared_bytes_ == 0) return;
    driver.call("cuFuncSetAttribute", driver.api.cuFuncSetAttribute, function_.get(),
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, int(shared_bytes_));
  }

  size_t most_items() const override { return most_items_; }
  std::string binary() const override { return cubin_; }

  void launch(const Arguments& given, const WorkSize& range, const WorkSize& local, void* queue) const override {
    const WorkSize block = local != kDriversChoice ? local : plain_block(range);
    WorkSize grid{};
    for (size_t i = 0; i < grid.size(); ++i) grid[i] = ceil_div(int64_t(range[i]), int64_t(block[i]));
    Arguments arguments = given;
    constexpr size_t kRound = size_t{2} * gpu::kArgumentCount, kMostMaps = 4;
    std::array<void*, kRound + 1 + kMostMaps> places{};
    for (size_t i = 0; i < arguments.tensors.size(); ++i) {
      places[2 * i] = &arguments.tensors[i].data;
      places[2 * i + 1] = &arguments.tensors[i].offset;
    }
    places[kRound] = &arguments.round;
    std::array<CUtensorMap, kMostMaps> maps{};
    for (size_t i = 0; i < given.maps.size(); ++i) {
      places.at(kRound + 1 + i) = &maps[i];
      if (given.round >= 0) maps[i] = driver_.encode(given.maps[i], given.tensors[given.maps[i].argument].pointer());
    }
    driver_.launch(function_.get(), grid_is_a_line(range) ? WorkSize{items_in(grid), 1, 1} : grid, block, shared_bytes_,
                   places.data(), queue, starts_early_);
  }

 private:
  // CUDA's driver makes no choice of its own.
  WorkSize plain_block(const WorkSize& range) const {
    const size_t items = std::min(256, most_items_), x = std::min(range[0], items), y = std::min(range[1], items / x);
    return {x, y, std::min({range[2], items / x / y, size_t{64}})};
  }

  const Driver& driver_;
  const std::string cubin_;
  const std::shared_ptr<CUfunc_st> function_;
  const size_t shared_bytes_;
  const bool starts_early_;
  int most_items_ = 0;
};

class CudaDevice final : public gpu::GpuDevice {
 public:
  CudaDevice(std::string folder, size_t index, void* stream, Cache* binaries)
      : GpuDevice(binaries), driver(folder, index, static_cast<CUstream>(stream)), folder_(std::move(folder)) {
    std::array<char, 256> model{};
    const int version = driver.version();
    size_t memory = 0;
    driver.call("cuDeviceGetName", driver.api.cuDeviceGetName, model.data(), int(model.size() - 1), driver.device());
    driver.call("cuDeviceTotalMem", driver.api.cuDeviceTotalMem, &memory, driver.device());
    traits_ = {.units = driver.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
               .most_items = 1024,
               .most_sizes = {1024, 1024, 64},
               .local_bytes = driver.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
               .largest_buffer = int64_t(memory),
               .capability = driver.capability(),
               .launch_bytes = driver.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)};
    fingerprint_ = fmt::format("cuda: {}, sm_{}, {} units, driver {}.{}", model.data(), traits_.capability,
                               traits_.units, version / 1000, version % 1000 / 10);
    try {
      compiler_.emplace(folder_, driver.newest_toolkit());
      std::vector<gpu::Algorithm> algorithms;
      for (const gpu::Algorithm& algorithm : own_algorithms()) {
        if (traits_.capability == kHopper || !needs_hopper(algorithm)) {
          algorithms.push_back(algorithm);
        } else {
          engines_.add_absent({algorithm.info.name, "it needs a GPU of compute capability 9.0"});
        }
      }
      engines_.add(gpu::make_engines(*this, algorithms));
    } catch (const Error& error) {
      no_compiler_ = error.what();
      for (const gpu::Algorithm& algorithm : own_algorithms()) engines_.add_absent({algorithm.info.name, no_compiler_});
    }
    const Host host{*this, driver, folder_, compiler_.has_value()};
    engines_.add_vendor("cudnn", std::bind_front(load_cudnn, host));
    engines_.add_vendor("cublaslt", std::bind_front(load_cublaslt, host));
  }

  ~CudaDevice() override { let_go(); }

  std::string fingerprint() const override { return fingerprint_; }
  void* queue() const override { return driver.stream(); }
  size_t memory_size() const override { return traits_.largest_buffer; }

  EngineList engines(bool with_vendors) const override { return engines_.list(with_vendors); }

  void* allocate(size_t bytes) const override {
    CUdeviceptr memory = 0;
    driver.call(fmt::format("allocating {} bytes", bytes), driver.api.cuMemAlloc, &memory, std::max<size_t>(bytes, 1));
    return reinterpret_cast<void*>(memory);  // NOLINT(performance-no-int-to-ptr)
  }

  void release(void* memory) const noexcept override {
    driver.quietly([&] { driver.api.cuMemFree(pointer_of({memory})); });
  }

  void upload(Address to, const void* from, size_t bytes) const override {
    if (bytes > 0)
      driver.call("cuMemcpyHtoDAsync", driver.api.cuMemcpyHtoDAsync, pointer_of(to), from, bytes, driver.stream());
    synchronize();
  }

  void download(void* to, Address from, size_t bytes) const override {
    if (bytes > 0)
      driver.call("cuMemcpyDtoHAsync", driver.api.cuMemcpyDtoHAsync, to, pointer_of(from), bytes, driver.stream());
    synchronize();
  }

  void synchronize() const override {
    driver.call("cuStreamSynchronize", driver.api.cuStreamSynchronize, driver.stream());
  }
  double time(const std::function<void()>& work) const override { return driver.time(work); }

  void evict(Address /*memory*/, size_t /*bytes*/) const override {
    const size_t bytes = 2 * size_t(driver.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
    displace_cache(bytes, [&](void* filler) {
      driver.call("cuMemsetD32Async", driver.api.cuMemsetD32Async, pointer_of({filler}), 1U, bytes / 4,
                  driver.stream());
    });
  }

  const Driver driver;

 private:
  const Compiler& compiler() const {
    if (!compiler_) fail(Status::unsupported, "{}", no_compiler_);
    return *compiler_;
  }

  std::string header(const gpu::Stage& stage) const override { return header_for(stage); }
  std::string compiler_version() const override {
    return fmt::format("{} {}", compiler().version(), fmt::join(kCompilerOptions, " "));
  }

  std::unique_ptr<gpu::Program> compile(const gpu::Stage& stage, const std::string& source) const override {
    return load(stage,
                compiler().compile(source, gpu::kernel_name(stage.kind), traits_.capability, kCompilerOptions).cubin);
  }

  std::unique_ptr<gpu::Program> load(const gpu::Stage& stage, const std::string& binary) const override {
    return std::make_unique<CudaProgram>(driver, stage, binary);
  }

  const std::string folder_;
  std::string fingerprint_, no_compiler_;
  std::optional<Compiler> compiler_;
  EngineSet engines_;
};

}  // namespace

std::unique_ptr<Device> make_device(const std::string& folder, size_t index, void* stream, Cache* binaries) {
  return std::make_unique<CudaDevice>(folder, index, stream, binaries);
}

size_t count_devices(const std::string& folder) { return DriverApi(folder).device_count; }

const Driver& driver_of(const Device& device) {
  const auto* own = dynamic_cast<const CudaDevice*>(&device);
  if (own == nullptr) invalid("this needs a context with device=cuda");
  return own->driver;
}

}  // namespace hone::impl::cuda
