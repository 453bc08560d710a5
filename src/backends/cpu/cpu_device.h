// The processor as a device.
#pragma once

#include <functional>
#include <memory>

#include "backends/cpu/machine/machine.h"
#include "engine/device.h"

namespace hone::impl::cpu {

// Loads another library's engine for this many threads, or throws an error that says why it cannot.
struct Vendor {
  std::string name;
  std::function<std::unique_ptr<Engine>(int threads)> load;
};

std::unique_ptr<Device> make_device(const Machine& machine, const std::vector<Vendor>& vendors = {});

// For a processor whose kernels run on a caller's threads from now on. Its own start again if they are needed.
void end_threads(Device& processor);

}  // namespace hone::impl::cpu
