#include "plan/context.h"

#include <algorithm>

#include "backends/cpu/cpu_device.h"
#include "backends/cuda/cuda_device.h"
#include "backends/onednn/onednn_engine.h"
#include "backends/opencl/opencl_device.h"
#include "base/fail.h"
#include "base/host.h"

namespace hone::impl {
namespace {

struct Accelerator {
  std::string_view name;
  size_t (*count)(const Options&);
  std::unique_ptr<Device> (*open)(const Options&, size_t index, void* queue, Cache* binaries);
};

// This file is the one place that opens the back ends.
constexpr std::array<Accelerator, 2> kAccelerators{{
    {"opencl", [](const Options& o) { return opencl::count_devices(o.opencl_library); },
     [](const Options& o, size_t index, void* queue, Cache* binaries) {
       return opencl::make_device(o.opencl_library, index, queue, binaries);
     }},
    {"cuda", [](const Options& o) { return cuda::count_devices(o.cuda_libraries); },
     [](const Options& o, size_t index, void* queue, Cache* binaries) {
       return cuda::make_device(o.cuda_libraries, index, queue, binaries);
     }},
}};

}  // namespace

std::unique_ptr<Device> open_device(const Options& options, void* queue, Cache* binaries) {
  if (options.device == "cpu") {
    if (queue != nullptr) invalid("device=cpu has no queue to adopt; a parallel-for is given to each execution");
    return cpu::make_device(cpu::detect_machine(cpu::default_isa(), options.threads.value_or(default_threads())),
                            {{"onednn", onednn::load_engine}});
  }
  const std::vector<std::string> parts = split(options.device, ':');
  const int64_t index = parts.size() == 1 ? 0 : parts.size() == 2 ? to_integer(parts[1]).value_or(-1) : -1;
  for (const Accelerator& kind : kAccelerators) {
    if (index >= 0 && kind.name == parts[0])
      return at_place("device=" + options.device, [&] { return kind.open(options, index, queue, binaries); });
  }
  Word{"device", options.device}.refuse("expected cpu, opencl[:N] or cuda[:N]");
}

DeviceNames list_devices(const Options& options) {
  DeviceNames names{{"cpu"}, {}};
  for (const Accelerator& kind : kAccelerators) {
    try {
      for (size_t i = 0, count = kind.count(options); i < count; ++i) {
        names.present.push_back(i == 0 ? std::string(kind.name) : fmt::format("{}:{}", kind.name, i));
      }
    } catch (const Error& error) {
      names.absent.push_back({std::string(kind.name), error.what()});
    }
  }
  return names;
}

// Binaries in a store that ends with the process would only repeat what the device holds anyway.
Context::Context(std::string_view options_text, void* queue)
    : options(context_options(options_text)),
      store(store_place(options.db), options.base_db),
      device(open_device(options, queue, store.path().empty() ? nullptr : &store)) {}

Context::Context(std::string_view options_text, std::unique_ptr<Device> given)
    : options(context_options(options_text)),
      store(store_place(options.db), options.base_db),
      device(std::move(given)) {}

Context::~Context() {
  if (is_stranded()) abandon(device);
}

const Device& Context::usable_device() const {
  if (is_stranded()) refuse_after_fork("device=" + options.device);
  return *device;
}

}  // namespace hone::impl
