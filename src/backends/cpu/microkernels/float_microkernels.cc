// The micro-kernels for f32 and f64. The others are in a file of their own, so that the two compile side by side.
#include "backends/cpu/microkernels/paired.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/float_microkernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/dot_product-inl.h"
#include "backends/cpu/microkernels/outer_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

const MicrokernelSet& float_microkernels(MicrokernelKind kind, bool wide) {
  if (kind == MicrokernelKind::outer_product)
    return wide ? outer_products<Arithmetic::f64>() : outer_products<Arithmetic::f32>();
  return wide ? set_of<DotProduct, Arithmetic::f64>(1) : set_of<DotProduct, Arithmetic::f32>(1);
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

const MicrokernelSet& microkernel_set(MicrokernelKind kind, Arithmetic arithmetic, Isa isa) {
  if (kind == MicrokernelKind::paired) return pairing(isa).microkernels;
  if (arithmetic != Arithmetic::f32 && arithmetic != Arithmetic::f64) return narrow_microkernel_set(arithmetic, isa);
  return HONE_FOR_ISA(isa, float_microkernels)(kind, arithmetic == Arithmetic::f64);
}

}  // namespace hone::impl::cpu
#endif
