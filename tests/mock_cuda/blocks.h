// Runs a grid on the host: one cluster of blocks at a time, with a fiber for each of its threads.
#pragma once

#include <cstddef>

#include "model.h"

namespace mock {

// False, with a complaint on standard error, if the kernel breaks a rule of the machine. A cluster is `together`
// blocks.
bool run_grid(Entry* entry, Index3 grid, unsigned together, Index3 size, size_t shared_bytes, void** arguments,
              bool starts_early);

}  // namespace mock
