// The pointwise functions on vectors: the vocabulary of graph/pointwise_table.h, and its formulas in that vocabulary.
#if defined(HONE_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_ACTIVATIONS_INL_H
#undef HONE_ACTIVATIONS_INL_H
#else
#define HONE_ACTIVATIONS_INL_H
#endif

#include <cmath>
#include <numbers>
#include <utility>

#include "backends/cpu/microkernels/elements-inl.h"
#include "graph/normal_tail.h"
#include "graph/pointwise.h"
#include "graph/pointwise_table.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

using Floats = Vec<float>;
HWY_INLINE Floats all(float value) { return hn::Set(Tag<float>(), value); }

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

HWY_INLINE Value multiply_add(Value p, Value q, Value addend) { return hn::MulAdd(p.v, q.v, addend.v); }
HWY_INLINE Value min(Value p, Value q) { return hn::Min(p.v, q.v); }
HWY_INLINE Value abs(Value p) { return hn::Abs(p.v); }
HWY_INLINE Value with_sign_of(Value sign, Value magnitude) { return hn::CopySignToAbs(magnitude.v, sign.v); }
HWY_INLINE Value shift_left(Value p, int count) { return as_floats(hn::ShiftLeftSame(as_bits(p.v), count)); }

#define HONE_APPROXIMATION HWY_INLINE
#include "backends/cpu/microkernels/approximations-inl.h"
#undef HONE_APPROXIMATION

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
