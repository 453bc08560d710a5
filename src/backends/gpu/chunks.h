// Chunks are the runs of adjacent elements, of at most 128 bits, that a product's kernel fetches with one load.
#pragma once

#include <string>

#include "backends/gpu/nest.h"

namespace hone::impl::gpu {

// The elements in a chunk of `x` along these loops: the largest power of two that divides `multiple`, and whose
// runs are all adjacent, aligned to their size, and wholly inside or outside the operand's bounds.
int64_t chunk_length(const Problem& p, const Nest& nest, const Operand& x, const Loops& along, int64_t multiple);

// The macros for the section on chunks in kernels/common.cl.
std::string chunk_macros(int64_t a_length, int64_t b_length);

}  // namespace hone::impl::gpu
