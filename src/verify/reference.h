// What a problem's outputs must be, worked out from the definition in double precision. With the engines it
// shares only layouts and the conversions of elements, which the tests hold to NumPy.
#pragma once

#include <array>
#include <cstddef>

#include "engine/device.h"

namespace hone::impl {

// Host memory, by uid. B is as the caller gives it.
using HostTensors = UidMap<std::byte*>;

// Writes D, and PRE_ACT and REDUCED if the problem has them. The device only lends its host threads.
void compute_reference(const Problem& problem, const HostTensors& tensors, const Device& device);

}  // namespace hone::impl
