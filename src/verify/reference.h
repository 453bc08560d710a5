// Computes what a problem's outputs must be, from the definition and in double precision. The operation's own folder
// supplies the sums. The only code shared with the engines is that of layouts and of converting elements, and the tests
// compare that with NumPy.
#pragma once

#include <cstddef>

#include "engine/device.h"

namespace hone::impl {

// Host memory, by uid. Constants are not packed.
using HostTensors = UidMap<std::byte*>;

// Writes every output of the problem, for a kernel with these notes. The device is used only for its host threads.
void compute_reference(const Problem& problem, const HostTensors& tensors, const Device& device, Notes notes = 0);

}  // namespace hone::impl
