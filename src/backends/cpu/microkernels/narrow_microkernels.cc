// The micro-kernels for integers and bf16.
#include "base/fail.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/narrow_microkernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/outer_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

const MicrokernelSet& narrow_microkernels(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::s32) return outer_products<Arithmetic::s32>();
  if (arithmetic == Arithmetic::s16_pairs) return outer_products<Arithmetic::s16_pairs>();
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  if (arithmetic == Arithmetic::byte_pairs) return outer_products<Arithmetic::byte_pairs>();
#endif
#if HWY_TARGET != HWY_SSE4 && HWY_TARGET != HWY_AVX2
  if (arithmetic == Arithmetic::byte_quads) return outer_products<Arithmetic::byte_quads>();
#if HWY_TARGET != HWY_NEON
  if (arithmetic == Arithmetic::bf16_pairs) return outer_products<Arithmetic::bf16_pairs>();
#endif
#endif
  fail(Status::internal_error, "this instruction set has no dot products of that kind");
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

const MicrokernelSet& narrow_microkernel_set(Arithmetic arithmetic, Isa isa) {
  return HONE_FOR_ISA(isa, narrow_microkernels)(arithmetic);
}

}  // namespace hone::impl::cpu
#endif
