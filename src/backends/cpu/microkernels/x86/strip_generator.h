// Generates the kernels of strips.h for AVX2 and AVX-512, in f32.
#pragma once

#include "backends/cpu/machine/generated_code.h"
#include "backends/cpu/microkernels/strips.h"

namespace hone::impl::cpu::x86 {

// The entry is a StripKernel. There is none if the shape's distances do not fit into instructions. A forward tile must
// leave four registers free, and a tile of several vectors must fill all but the last.
GeneratedCode generate_strip_kernel(const StripShape& shape, const Epilogue& epilogue, Isa isa);

}  // namespace hone::impl::cpu::x86
