// Finds out, without a branch or a long chain of dependent steps, whether many vectors are all finite.
#if defined(HONE_FINITE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_FINITE_INL_H
#undef HONE_FINITE_INL_H
#else
#define HONE_FINITE_INL_H
#endif

#include "backends/cpu/microkernels/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

// The marks start as zeros. A number less itself is zero if it is finite, and NaN otherwise.
HWY_INLINE Vec<float> mark_unless_finite(Vec<float> marks, Vec<float> values) {
  return hn::Or(marks, hn::Sub(values, values));
}

HWY_INLINE bool is_unmarked(Vec<float> marks) { return hn::AllTrue(Tag<float>(), hn::Eq(marks, marks)); }

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
