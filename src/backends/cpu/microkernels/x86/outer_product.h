// The generator of outer-product micro-kernels, for AVX2 and AVX-512.
//
// A description fixes the tile, the arithmetic, the strides, the last columns, the prefetching and the epilogue. Row
// counts and image sizes stay arguments, so a new size seldom needs new code. Tags and packed constants are the same
// for generated and portable kernels, so a stored plan runs on both.
#pragma once

#include "backends/cpu/machine/generated_code.h"
#include "backends/cpu/microkernels/microkernel.h"

namespace hone::impl::cpu::x86 {

// A function of the first RowTiles, the end of them and the MicrokernelArgs, which keeps the contract of microkernel.h.
// Empty if the system refuses it, or if a stride is too long for an instruction to hold.
GeneratedCode outer_product(Isa isa, const MicrokernelDescription& description, int64_t mr);

}  // namespace hone::impl::cpu::x86
