// silu and gelu on vectors of floats.
#if defined(HONE_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_ACTIVATIONS_INL_H
#undef HONE_ACTIVATIONS_INL_H
#else
#define HONE_ACTIVATIONS_INL_H
#endif

#include <numbers>

#include "backends/cpu/microkernels/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

using Floats = Vec<float>;
HWY_INLINE Floats all(float value) { return hn::Set(Tag<float>(), value); }

// The coefficients start with the highest power's.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats sum = all(highest);
  ((sum = hn::MulAdd(sum, x, all(rest))), ...);
  return sum;
}

// For |x| <= 126. The polynomial is a least-squares fit at Chebyshev nodes on [-1/2, 1/2], good to 8e-8.
HWY_INLINE Floats exp2(Floats x) {
  const Bits whole = nearest(x);
  const Floats fraction = hn::Sub(x, hn::ConvertTo(Tag<float>(), whole));
  const Floats power =
      polynomial(fraction, 1.34004322e-3F, 9.6760371e-3F, 0.0555032721F, 0.240221074F, 0.693147207F, 1.00000008F);
  return as_floats(hn::Add(as_bits(power), hn::ShiftLeft<23>(whole)));
}

HWY_INLINE Floats silu(Floats x) {
  const Floats limit = all(80);  // exp(-80) is still a normal number, and far below any rounding error.
  const Floats decay = exp2(hn::Mul(hn::Min(hn::Max(x, hn::Neg(limit)), limit), all(-std::numbers::log2e_v<float>)));
  return hn::IfThenZeroElse(hn::Lt(x, hn::Neg(limit)), hn::Div(x, hn::Add(all(1), decay)));
}

// gelu(x) = max(x, 0) - a * tail(a), with a = |x|. The normal tail is t * P(t) * exp(-a * a / 2), with t = 3 / (3 + a);
// P is fitted as above, to 2e-7. Working from the tail keeps the relative error small for negative x too.
HWY_INLINE Floats gelu(Floats x) {
  const Floats limit = all(12);  // The tail is 2e-33 here; much further out it would be subnormal, which is slow.
  const Floats a = hn::Min(hn::Abs(x), limit), t = hn::Div(all(3), hn::Add(all(3), a));
  const Floats p = polynomial(t, 0.021604652F, -0.0547541076F, -0.0197923437F, 0.104319549F, 0.0563004677F,
                              0.127663554F, 0.131597377F, 0.133061002F);
  const Floats bell = exp2(hn::Mul(hn::Mul(a, a), all(-std::numbers::log2e_v<float> / 2)));
  const Floats loss = hn::IfThenElseZero(hn::Lt(a, limit), hn::Mul(hn::Mul(a, t), hn::Mul(p, bell)));
  return hn::Sub(hn::IfThenZeroElse(hn::Lt(x, all(0)), x), loss);
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
