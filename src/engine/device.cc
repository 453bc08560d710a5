#include "engine/device.h"

namespace hone::impl {

Buffer pack_constant(const Device& device, const Kernel& kernel, const void* host_b) {
  Buffer packed(device, kernel.constant_size());
  if (device.shares_host_memory()) {
    kernel.pack_constant(host_b, packed.data());
  } else {
    std::vector<std::byte> staged(packed.size());
    kernel.pack_constant(host_b, staged.data());
    device.upload({packed.data()}, staged.data(), staged.size());
  }
  return packed;
}

}  // namespace hone::impl
