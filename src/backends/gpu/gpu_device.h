// What OpenCL and CUDA devices have in common: they compile and launch the stages of a recipe.
//
// A candidate is a recipe (recipe.h), which is a list of stages. A stage is one kernel on one nest of loops (nest.h),
// and is compiled for its exact shape. A back end adds only its driver's calls and a portability header.
#pragma once

#include <deque>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "backends/gpu/recipe.h"
#include "engine/cache.h"
#include "engine/memory_kernels.h"

namespace hone::impl::gpu {

// A compiled kernel with the parameters of kernels/common.cl or primitive.cl. Threads may share it.
class Program {
 public:
  struct Arguments {
    std::array<Address, kArgumentCount> tensors{};
    int32_t round = 0;
    std::span<const TensorMap> maps = {};
  };

  virtual ~Program() = default;
  // In a work-group; registers may permit fewer than the device does.
  virtual size_t most_items() const = 0;
  // Only enqueues. The range is rounded up to the local size. A null queue is the device's own.
  virtual void launch(const Arguments& arguments, const WorkSize& range, const WorkSize& local, void* queue) const = 0;
  // What GpuDevice::load() takes. Empty if the driver has none to give.
  virtual std::string binary() const = 0;
};

class GpuDevice : public Device, public MemoryKernelProvider {
 public:
  // `binaries` may be null.
  explicit GpuDevice(Cache* binaries) : binaries_(binaries) {}

  const Traits& traits() const { return traits_; }
  // From memory, from the cache of binaries, or from the compiler. A build error carries the compiler's log.
  std::shared_ptr<const Program> program_for(const Stage& stage) const;
  // Puts the program into the cache of binaries. Only plans are worth the room, not every candidate.
  void keep(const Stage& stage, const Program& program) const;

  std::unique_ptr<Kernel> build(const Primitive& primitive) const override;
  const MemoryKernels* memory_kernels() const override;
  int threads() const override { return 0; }
  bool vendors_by_default() const override { return true; }
  int64_t default_alignment() const override { return kDefaultAlignment; }
  bool shares_host_memory() const override { return false; }
  size_t largest_buffer() const override { return traits_.largest_buffer; }
  void warm_up() const override {}
  double measure_peak() const override;
  double measure_bandwidth() const override;
  void host_parallel(int64_t count, const std::function<void(int64_t)>& task) const override;

 protected:
  // The portability header, and then whatever else can change a binary: compiler and options.
  virtual std::string header(const Stage& stage) const = 0;
  virtual std::string compiler_version() const = 0;
  virtual std::unique_ptr<Program> compile(const Stage& stage, const std::string& source) const = 0;
  virtual std::unique_ptr<Program> load(const Stage& stage, const std::string& binary) const = 0;
  // Displaces all that a cache holds by reading `bytes` of other memory, which leaves no line that the next kernel
  // would have to write back. `overwrite` gives that memory its contents, and stands in where there is no compiler.
  void displace_cache(size_t bytes, const std::function<void(void* memory)>& overwrite) const;
  // For the destructor of the derived class, on which programs and memory depend.
  void let_go();

  Traits traits_;

 private:
  double best_time_of(const Recipe& recipe) const;
  std::string key_of(const Stage& stage) const;
  std::optional<std::string> cached_binary(const std::string& key) const;

  Cache* const binaries_;
  mutable std::mutex mutex_;
  mutable std::mutex memory_mutex_;  // For the next two.
  mutable Buffer filler_;
  mutable std::optional<std::unique_ptr<MemoryKernels>> memory_kernels_;
  mutable std::map<std::string, std::shared_future<std::shared_ptr<const Program>>> programs_;
  mutable std::deque<std::string> keys_;  // Oldest first.
};

std::string source_of(const Stage& stage, std::string_view header);

}  // namespace hone::impl::gpu
