// Tests of the checks that an accelerator makes in its own memory. Faults are test failures.
#pragma once

#include "engine/device.h"

namespace hone::impl {

// Filling, copying and checksums, at every alignment and with ragged ends.
void expect_memory_kernels_right(const Device& device);
// The same, and that planted faults get the very verdicts that the host gives while no tensor crosses the bus, and
// what comes before a cold run.
void expect_checks_in_place(const Device& device);

}  // namespace hone::impl
