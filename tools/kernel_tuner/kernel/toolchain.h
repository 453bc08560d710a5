// How the kernels of one language are compiled and launched.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/staged_kernel.h"
#include "plan/custom/dependencies.h"
#include "plan/options.h"
#include "tools/kernel_tuner/kernel/operands.h"

namespace hone::impl {

// The launch of one configuration on a device.
WorkSize groups_of(const KernelSource& kernel, const Point& point);
WorkSize local_size_of(const KernelSource& kernel, const Point& point);

// The name, without its ending, of the file from which the system's compiler reads an order's source.
inline constexpr std::string_view kUnitName = "hone-unit";

// One configuration of a kernel, to be built.
struct Order {
  const KernelSource& kernel;
  const Point& point;
  std::string name, source;          // As this configuration has them.
  std::vector<std::string> options;  // Likewise.
  std::span<const Operand> operands;
  const std::filesystem::path& folder;  // The system's compiler runs there.
  // The toolchain sets it to the other files on which the build depends, even if that fails, unless it cannot tell.
  std::optional<Paths>& read;

  size_t local_bytes(const Argument& argument) const;
  // With the kernel's include folders as -I words.
  std::vector<std::string> options_and_folders() const;
};

// Each call runs or enqueues the kernel once. It must not outlive the operands or the toolchain.
using Launcher = std::function<void()>;

class Toolchain {
 public:
  virtual ~Toolchain() = default;
  // All that can change a kernel's speed and is neither in the specification nor in the device's fingerprint.
  virtual std::string version() const = 0;
  // It is called from several threads at once. An error carries the compiler's log.
  virtual Launcher build(const Order& order) const = 0;
};

std::unique_ptr<Toolchain> host_toolchain(Language language);
std::unique_ptr<Toolchain> opencl_toolchain(const Device& device);
std::unique_ptr<Toolchain> cuda_toolchain(const Device& device, const Options& options);

// The number by which hone knows this device of this platform.
size_t opencl_index_of(const Options& options, size_t platform, size_t device);

}  // namespace hone::impl
