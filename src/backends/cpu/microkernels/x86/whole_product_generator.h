// The generator of the kernels of whole_products.h, for AVX2 and AVX-512.
#pragma once

#include "backends/cpu/microkernels/whole_products.h"

namespace hone::impl::cpu::x86 {

// A WholeProductKernel. Empty if the system refuses it.
GeneratedCode whole_products(Isa isa, const ProductStep& step, const Epilogue& epilogue);

}  // namespace hone::impl::cpu::x86
