// The exponentials of a running softmax, as attention.h describes it.
#if defined(HONE_SOFTMAX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_SOFTMAX_INL_H
#undef HONE_SOFTMAX_INL_H
#else
#define HONE_SOFTMAX_INL_H
#endif

#include <cmath>
#include <numbers>

#include "backends/cpu/microkernels/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

// exp(score - highest), where no score is higher. NaN passes through.
HWY_INLINE Floats softmax_weight(Floats score, Floats highest) {
  const Floats x = hn::Mul(hn::Sub(score, highest), all(std::numbers::log2e_v<float>)), least = all(-127);
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4) return float_vocabulary::exp2(hn::Max(least, x)).v;
  return float_vocabulary::exp2(hn::IfThenElse(hn::Lt(x, least), least, x)).v;
}

HWY_INLINE Vec<double> softmax_weight(Vec<double> score, Vec<double> highest) {
  double lanes[kLanes<double>];
  hn::StoreU(hn::Sub(score, highest), Tag<double>(), lanes);
  for (double& lane : lanes) lane = std::exp(lane);
  return hn::LoadU(Tag<double>(), lanes);
}

// It is exactly 1 while the highest score stays, or the error of exp(0) would build up from block to block.
template <class V>
HWY_INLINE V shrinking_factor(V earlier, V raised) {
  return hn::IfThenElse(hn::Eq(earlier, raised), hn::Set(hn::DFromV<V>(), 1), softmax_weight(earlier, raised));
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
