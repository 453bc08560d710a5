#include "tune/measure/cache_state.h"

#include <cstdint>

#include "base/integers.h"
#include "engine/memory_kernels.h"

namespace hone::impl {
namespace {

// A store to one byte takes the whole line from every other core and leaves it modified, as writing all of it would.
void touch_input(const Device& device, MemoryRegion input, InputAccess access) {
  constexpr int64_t kLineBytes = 64;  // No processor has shorter cache lines.
  const int64_t lines = ceil_div(int64_t(input.bytes), kLineBytes), shares = device.threads();
  device.host_parallel(shares, [&](int64_t share) {
    const Range own = share_of(lines, shares, share);
    std::byte* const start = input.address.pointer();
    for (int64_t line = own.begin; line < own.end; ++line) {
      if (access == InputAccess::prefetch) {
        __builtin_prefetch(start + line * kLineBytes);
      } else {
        volatile std::byte* const place = start + line * kLineBytes;
        const std::byte value = *place;
        *place = value;
      }
    }
  });
}

}  // namespace

void arrange_caches(const Device& device, MemoryRegion input, InputAccess access,
                    std::span<const MemoryRegion> others) {
  if (device.is_accelerator()) {
    device.evict(input.address, input.bytes);
    const MemoryKernels* kernels = memory_kernels_of(device);
    if (kernels == nullptr || input.bytes == 0) return;
    if (access == InputAccess::prefetch) return kernels->read(input.address, input.bytes);
    return kernels->copy(input.address, input.address, input.bytes);
  }
  for (const MemoryRegion& region : others) device.evict(region.address, region.bytes);
  if (device.shares_host_memory()) touch_input(device, input, access);
}

}  // namespace hone::impl
