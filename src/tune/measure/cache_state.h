// Puts the caches in the state in which a layer finds them in a network.
//
// The previous layer has just written the input, so each core holds the part that it wrote, or as much of it as its
// own caches can. The weights, the output's memory and any other tensor were last touched many layers ago.
#pragma once

#include <cstddef>
#include <span>

#include "engine/device.h"

namespace hone::impl {

struct MemoryRegion {
  Address address;
  size_t bytes = 0;
};

// A caller's input may be read-only, and other threads may be using it, so it is only prefetched.
enum class InputAccess { rewrite, prefetch };

// No byte changes its value. A GPU clears its whole cache, and needs a compiler to bring the input back.
void arrange_caches(const Device& device, MemoryRegion input, InputAccess access, std::span<const MemoryRegion> others);

}  // namespace hone::impl
