// The vocabulary of graph/function_table.h on vectors of f32. Each function is good to a few units of rounding over its
// whole range, and treats NaN, infinities, zeros and subnormal numbers as the C library does. Polynomials are Taylor
// series where the coefficients are fractions, and otherwise least-squares fits at Chebyshev nodes.
#if defined(HONE_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_FUNCTIONS_INL_H
#undef HONE_FUNCTIONS_INL_H
#else
#define HONE_FUNCTIONS_INL_H
#endif

#include <cmath>
#include <numbers>

#include "backends/cpu/microkernels/activations-inl.h"
#include "backends/cpu/microkernels/blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE::float_vocabulary {

HWY_INLINE Condition operator<=(Value p, Value q) { return hn::Le(p.v, q.v); }
HWY_INLINE Value sqrt(Value p) { return hn::Sqrt(p.v); }

HWY_NOINLINE inline Floats each_pair(float (*function)(float, float), Floats p, Floats q) {
  float firsts[kLanes<float>], seconds[kLanes<float>];
  hn::StoreU(p, Tag<float>(), firsts);
  hn::StoreU(q, Tag<float>(), seconds);
  for (int64_t i = 0; i < kLanes<float>; ++i) firsts[i] = function(firsts[i], seconds[i]);
  return hn::LoadU(Tag<float>(), firsts);
}

HWY_INLINE Value fmod(Value p, Value q) { return each_pair(fmodf, p.v, q.v); }
HWY_INLINE Value modulo(Value p, Value q) {
  const Value rest = fmod(p, q);
  const Condition opposed = hn::Xor(rest < 0, q < 0);
  return select(rest == 0, with_sign_of(q, 0), select(opposed, rest + q, rest));
}

// Highway's emulation loses the sign of a rounded zero, and saturates where it narrows a double.
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
HWY_INLINE Value floor(Value p) { return each_lane<float>(floorf, p.v); }
HWY_INLINE Value ceil(Value p) { return each_lane<float>(ceilf, p.v); }
HWY_INLINE Value rint(Value p) { return each_lane<float>(rintf, p.v); }
HWY_INLINE Value precise_exp(Value p) { return each_lane<float>(expf, p.v); }
HWY_INLINE Value exp_of_negative(Value p) { return precise_exp(p); }
HWY_INLINE Value expm1(Value p) { return each_lane<float>(expm1f, p.v); }
HWY_INLINE Value log(Value p) { return each_lane<float>(logf, p.v); }
HWY_INLINE Value log1p(Value p) { return each_lane<float>(log1pf, p.v); }
HWY_INLINE Value erf(Value p) { return each_lane<float>(erff, p.v); }
HWY_INLINE Value sin(Value p) { return each_lane<float>(sinf, p.v); }
HWY_INLINE Value cos(Value p) { return each_lane<float>(cosf, p.v); }
HWY_INLINE Value pow(Value p, Value q) { return each_pair(powf, p.v, q.v); }
#else
HWY_INLINE Value floor(Value p) { return hn::Floor(p.v); }
HWY_INLINE Value ceil(Value p) { return hn::Ceil(p.v); }
HWY_INLINE Value rint(Value p) { return hn::Round(p.v); }

// p = n ln 2 + rest, where n is whole and |rest| <= ln 2 / 2.
struct ExpArgument {
  // `bias` is added to n in `biased`, which has that sum in its lowest bits.
  HWY_INLINE ExpArgument(Value p, int bias) : biased(multiply_add(p, std::numbers::log2e, 0x1.8p23 + bias)), rest(p) {
    constexpr double kLeadingBits = 0.693359375;  // Few enough of ln 2 for the product with n to be exact.
    const Value n = biased - (0x1.8p23 + bias);
    rest = multiply_add(n, kLeadingBits - std::numbers::ln2, multiply_add(n, -kLeadingBits, p));
  }
  // (exp(rest) - 1) / rest
  HWY_INLINE Value slope() const {
    return polynomial(rest, 1.39412397e-3, 8.36684328e-3, 0.0416663513, 0.166665405, 0.5, 1.0);
  }

  Value biased, rest;
};

// For a softmax, which can do with a term less. The polynomial is made smaller and the power of two larger, so that a
// subnormal result is rounded once. At the lower bound the power's exponent field is 0, which gives 0 without the slow
// path that an underflow takes.
HWY_INLINE Value exp_of_negative(Value p) {
  constexpr double kLowest = -110.2, kScale = 0x1p-32;
  // On x86 a maximum is its second operand if either is NaN.
  const ExpArgument split(
      HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4 ? Value(hn::Max(all(kLowest), p.v)) : select(p < kLowest, kLowest, p),
      127 + 32);
  return polynomial(split.rest, kScale * 8.37523202e-3, kScale * 0.0419013624, kScale * 0.166664142,
                    kScale * 0.499991162, kScale, kScale) *
         shift_left(split.biased, 23);
}

// The power of two is split in halves, of which neither leaves the range.
HWY_INLINE Value precise_exp(Value p) {
  const ExpArgument split(clamp(p, -104, 89), 2 * 127);
  const Bits both = as_bits(split.biased.v), half = hn::ShiftRight<1>(both);
  const Value first = as_floats(hn::ShiftLeft<23>(half)), second = as_floats(hn::ShiftLeft<23>(hn::Sub(both, half)));
  return multiply_add(split.slope(), split.rest, 1) * first * zero_if(p < -104, second);
}

HWY_INLINE Value expm1(Value p) {
  const ExpArgument split(clamp(p, -20, 89), 127 - 1);
  const Value half_power = shift_left(split.biased, 23);
  return select(abs(p) < 0x1p-25, p, 2 * multiply_add(split.slope() * split.rest, half_power, half_power - 0.5));
}

// A positive, finite p is mantissa * 2^exponent, with a mantissa between the roots of 1/2 and 2.
struct LogArgument {
  HWY_INLINE explicit LogArgument(Value p) : exponent(0), mantissa(0) {
    const Condition subnormal = p < 0x1p-126;
    const Bits normal = as_bits(select(subnormal, p * 0x1p24, p).v);
    const Bits power = hn::ShiftRight<23>(hn::Sub(normal, as_bits(all(std::numbers::sqrt2 / 2))));
    exponent = Value(hn::ConvertTo(Tag<float>(), power)) - select(subnormal, 24, 0);
    mantissa = as_floats(hn::Sub(normal, hn::ShiftLeft<23>(power)));
    // For 0, infinity and NaN the exponent is the logarithm.
    exponent = select(p == 0, -HUGE_VAL, select(p < HUGE_VAL, exponent, p));
  }

  Value exponent, mantissa;
};

HWY_INLINE Value log(Value p) {
  const LogArgument split(abs(p));
  const Value f = split.mantissa - 1;
  const Value bend = polynomial(f, -0.0763918308, 0.129156582, -0.132414161, 0.141799299, -0.166090411, 0.200020731,
                                -0.250015885, 0.333333242, -0.499999883);
  return select(p < 0, NAN, multiply_add(split.exponent, std::numbers::ln2, multiply_add(f * f, bend, f)));
}

// The second term puts back what the sum has rounded off.
HWY_INLINE Value log1p(Value p) {
  const Value sum = 1 + p;
  return select(sum == 1, p, log(sum) + zero_if(hn::Or(sum == 0, sum == HUGE_VAL), (p - (sum - 1)) / sum));
}

// From 1 on, the polynomial is the binary logarithm of erfc, which vanishes beside 1 before 4.
HWY_INLINE Value erf(Value p) {
  const Value size = abs(p), small = min(size, 1);
  const Value near = polynomial(small * small, 7.88249712e-5, -8.018855e-4, 5.18931194e-3, -0.0268543288, 0.112835975,
                                -0.376126269, 0.12837917);
  const Value far = polynomial(min(size, 4) - 1, 2.42234886e-4, -2.54645413e-3, 0.0141623677, -0.0598169398,
                               -1.21637479, -3.80722346, -2.66841672);
  return with_sign_of(p, select(1 <= size, 1 - exp2(far), multiply_add(size, near, size)));
}

// The remaining functions lose digits on the way, and so work in f64, on half a vector at a time.
using Doubles = Vec<double>;
HWY_INLINE Doubles doubles(double value) { return hn::Set(Tag<double>(), value); }
HWY_INLINE Doubles lower(Value p) { return hn::PromoteTo(Tag<double>(), hn::LowerHalf(hn::Half<Tag<float>>(), p.v)); }
HWY_INLINE Doubles upper(Value p) { return hn::PromoteTo(Tag<double>(), hn::UpperHalf(hn::Half<Tag<float>>(), p.v)); }
HWY_INLINE Value joined(Doubles low, Doubles high) {
  const hn::Half<Tag<float>> half;
  return hn::Combine(Tag<float>(), hn::DemoteTo(half, high), hn::DemoteTo(half, low));
}

template <int kCount>
HWY_INLINE Doubles shifted_left(Doubles p) {
  return hn::BitCast(Tag<double>(), hn::ShiftLeft<kCount>(hn::BitCast(Tag<uint64_t>(), p)));
}

template <class... Rest>
HWY_INLINE Doubles series(Doubles x, double highest, Rest... rest) {
  Doubles sum = doubles(highest);
  ((sum = hn::MulAdd(sum, x, doubles(rest))), ...);
  return sum;
}

// The sine of x + phase * pi, for |x| up to 2^20.
HWY_INLINE Doubles shifted_sine(Doubles x, double phase) {
  constexpr double kPiHigh = 0x1.921FB544p1, kPiLow = 0x1.0B4611A626331p-33;  // Multiples of the first are exact.
  const Doubles shifter = doubles(0x1.8p52);
  const Doubles whole = hn::Add(hn::MulAdd(x, doubles(std::numbers::inv_pi), doubles(phase)), shifter);
  const Doubles turns = hn::Sub(hn::Sub(whole, shifter), doubles(phase));
  const Doubles r = hn::NegMulAdd(turns, doubles(kPiLow), hn::NegMulAdd(turns, doubles(kPiHigh), x));
  const Doubles ratio =
      series(hn::Mul(r, r), 1 / 6227020800.0, -1 / 39916800.0, 1 / 362880.0, -1 / 5040.0, 1 / 120.0, -1 / 6.0, 1.0);
  return hn::Xor(hn::Mul(r, ratio), shifted_left<63>(whole));
}

HWY_NOINLINE inline Floats sine_or_cosine(Floats p, double phase, float (*library)(float)) {
  const Value near = joined(shifted_sine(lower(p), phase), shifted_sine(upper(p), phase));
  const Condition far = 0x1p20 < abs(p);
  return hn::AllFalse(Tag<float>(), far) ? near.v : select(far, each_lane<float>(library, p), near).v;
}

HWY_INLINE Value sin(Value p) { return sine_or_cosine(p.v, 0, sinf); }
HWY_INLINE Value cos(Value p) { return sine_or_cosine(p.v, 0.5, cosf); }

// (mantissa * 2^exponent)^y
HWY_INLINE Doubles raised(Doubles mantissa, Doubles exponent, Doubles y) {
  const Doubles s = hn::Div(hn::Sub(mantissa, doubles(1)), hn::Add(mantissa, doubles(1)));
  const Doubles atanh = hn::Mul(s, series(hn::Mul(s, s), 1 / 13.0, 1 / 11.0, 1 / 9.0, 1 / 7.0, 1 / 5.0, 1 / 3.0, 1.0));
  const Doubles binary_log = hn::MulAdd(atanh, doubles(2 * std::numbers::log2e), exponent);
  const Doubles t = HWY_NAMESPACE::clamp(hn::Mul(y, binary_log), doubles(-200), doubles(200));
  const Doubles shifter = doubles(0x1.8p52 + 1023), biased = hn::Add(t, shifter);
  const Doubles r = hn::Mul(hn::Sub(t, hn::Sub(biased, shifter)), doubles(std::numbers::ln2));
  return hn::Mul(series(r, 1 / 5040.0, 1 / 720.0, 1 / 120.0, 1 / 24.0, 1 / 6.0, 0.5, 1.0, 1.0),
                 shifted_left<52>(biased));
}

HWY_NOINLINE inline Floats any_power(Floats base, Floats power) {
  const Value p = base, q = power;
  const LogArgument split(abs(p));
  const Value size = joined(raised(lower(split.mantissa), lower(split.exponent), lower(q)),
                            raised(upper(split.mantissa), upper(split.exponent), upper(q)));
  const Condition whole = floor(q) == q, odd = hn::AndNot(floor(q * 0.5) * 2 == q, whole);
  const Condition undefined = hn::AndNot(whole, hn::And(p < 0, -HUGE_VAL < p));
  const Value magnitude = select(hn::Or(abs(p) == 1, q == 0), 1, size);
  return select(undefined, NAN, select(odd, with_sign_of(p, magnitude), magnitude)).v;
}

// Models spell their variances with squares, and GELU with a cube.
HWY_INLINE Value pow(Value p, Value q) {
  if (hn::AllTrue(Tag<float>(), q == 2)) return p * p;
  if (hn::AllTrue(Tag<float>(), q == 3)) return p * p * p;
  return any_power(p.v, q.v);
}
#endif

}  // namespace hone::impl::cpu::HWY_NAMESPACE::float_vocabulary
HWY_AFTER_NAMESPACE();
#endif
