// The pointwise functions on vectors: the vocabulary of graph/pointwise_table.h, and its formulas in that vocabulary.
#if defined(HONE_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_ACTIVATIONS_INL_H
#undef HONE_ACTIVATIONS_INL_H
#else
#define HONE_ACTIVATIONS_INL_H
#endif

#include <cmath>
#include <numbers>

#include "backends/cpu/microkernels/elements-inl.h"
#include "graph/pointwise.h"
#include "graph/pointwise_table.h"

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

// For |x| <= 1/2. The polynomial is a least-squares fit at Chebyshev nodes, good to 8e-8.
HWY_INLINE Floats exp2_of_fraction(Floats x) {
  return polynomial(x, 1.34004322e-3F, 9.6760371e-3F, 0.0555032721F, 0.240221074F, 0.693147207F, 1.00000008F);
}

// For |x| <= 126.
HWY_INLINE Floats exp2(Floats x) {
  const Bits whole = nearest(x);
  const Floats power = exp2_of_fraction(hn::Sub(x, hn::ConvertTo(Tag<float>(), whole)));
  return as_floats(hn::Add(as_bits(power), hn::ShiftLeft<23>(whole)));
}

namespace float_vocabulary {

// A vector to which a formula's numbers convert.
struct Value {
  HWY_INLINE Value(Floats lanes) : v(lanes) {}
  HWY_INLINE Value(double number) : v(all(float(number))) {}
  Floats v;
};
using Condition = hn::Mask<Tag<float>>;

HWY_INLINE Value operator+(Value p, Value q) { return hn::Add(p.v, q.v); }
HWY_INLINE Value operator-(Value p, Value q) { return hn::Sub(p.v, q.v); }
HWY_INLINE Value operator*(Value p, Value q) { return hn::Mul(p.v, q.v); }
HWY_INLINE Value operator/(Value p, Value q) { return hn::Div(p.v, q.v); }
// Unlike hn::Neg, this lets the compiler fold the sign into a constant factor.
HWY_INLINE Value operator-(Value p) { return p * -1; }
HWY_INLINE Condition operator<(Value p, Value q) { return hn::Lt(p.v, q.v); }
HWY_INLINE Condition operator==(Value p, Value q) { return hn::Eq(p.v, q.v); }

HWY_INLINE Value select(Condition condition, Value p, Value q) { return hn::IfThenElse(condition, p.v, q.v); }
HWY_INLINE Value zero_if(Condition condition, Value p) { return hn::IfThenZeroElse(condition, p.v); }
HWY_INLINE Value clamp(Value p, Value low, Value high) { return HWY_NAMESPACE::clamp(p.v, low.v, high.v); }

// It becomes 0 and infinity where the exponent of a float ends.
HWY_INLINE Value exp(Value p) {
  // Adding this rounds to a whole number, and leaves that number's biased exponent in the lowest bits.
  constexpr float kShifter = 0x1.8p23F + 127;
  const Value exponent = clamp(p * std::numbers::log2e, -127, 128), shifted = exponent + kShifter;
  return hn::Mul(exp2_of_fraction((exponent - (shifted - kShifter)).v),
                 as_floats(hn::ShiftLeft<23>(as_bits(shifted.v))));
}

// Below 0.3, where the usual formula starts to cancel, five terms of the Taylor series are good to 6e-8.
// NaN takes the series too.
HWY_INLINE Value tanh(Value p) {
  const Value size = hn::Abs(p.v), square = p * p;
  const Value series = polynomial(square.v, 62.F / 2835, -17.F / 315, 2.F / 15, -1.F / 3, 1.F);
  const Value usual = 1 - 2 / (1 + Value(exp2(hn::Min((size * (2 * std::numbers::log2e)).v, all(64)))));
  return hn::CopySignToAbs(select(0.3 < size, usual, size * series).v, p.v);
}

// gelu(x) = max(x, 0) - s * tail(s), with s = |x|. The normal tail is t * P(t) * exp(-s * s / 2), with t = 3 / (3 + s);
// P is fitted as above, to 2e-7. Working from the tail keeps the relative error small for negative x too.
HWY_INLINE Value gelu(Value x) {
  const Floats limit = all(12);  // The tail is 2e-33 here; much further out it would be subnormal, which is slow.
  const Floats s = hn::Min(hn::Abs(x.v), limit), t = hn::Div(all(3), hn::Add(all(3), s));
  const Floats p = polynomial(t, 0.021604652F, -0.0547541076F, -0.0197923437F, 0.104319549F, 0.0563004677F,
                              0.127663554F, 0.131597377F, 0.133061002F);
  const Floats bell = exp2(hn::Mul(hn::Mul(s, s), all(-std::numbers::log2e_v<float> / 2)));
  const Floats loss = hn::IfThenElseZero(hn::Lt(s, limit), hn::Mul(hn::Mul(s, t), hn::Mul(p, bell)));
  return zero_if(x < 0, x) - loss;
}

HWY_INLINE Value formula(Activation function, Value x, Value a, Value b) { HONE_RETURN_FORMULA(function); }

}  // namespace float_vocabulary

// Doubles are computed one at a time, by the C library.
namespace double_vocabulary {

using std::exp, std::tanh;
HWY_INLINE double select(bool condition, double p, double q) { return condition ? p : q; }
HWY_INLINE double zero_if(bool condition, double p) { return condition ? 0 : p; }
HWY_INLINE double clamp(double p, double low, double high) { return p < low ? low : p > high ? high : p; }
HWY_INLINE double gelu(double p) { return p < -1000 ? 0 : 0.5 * p * std::erfc(p * (-std::numbers::sqrt2 / 2)); }

HWY_INLINE double formula(Activation function, double x, double a, double b) { HONE_RETURN_FORMULA(function); }

}  // namespace double_vocabulary

// Where `function` is a constant, only its own formula is left.
HWY_INLINE Floats pointwise(Activation function, Floats x, float a, float b) {
  return float_vocabulary::formula(function, x, all(a), all(b)).v;
}

HWY_INLINE Vec<double> pointwise(Activation function, Vec<double> x, double a, double b) {
  double lanes[kLanes<double>];
  hn::StoreU(x, Tag<double>(), lanes);
  for (double& lane : lanes) lane = double_vocabulary::formula(function, lane, a, b);
  return hn::LoadU(Tag<double>(), lanes);
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
