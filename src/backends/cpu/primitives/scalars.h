// The formulas of the two tables of functions on single doubles and integers, and the conversions of a Cast.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "graph/function_table.h"
#include "graph/pointwise.h"
#include "graph/pointwise_table.h"

namespace hone::impl::cpu::primitives::scalars {

using std::abs, std::sqrt, std::exp, std::expm1, std::log, std::log1p, std::erf, std::sin, std::cos, std::tanh;
using std::floor, std::ceil, std::rint, std::pow, std::fmod;

inline double zero_if(bool condition, double p) { return condition ? 0 : p; }
inline double clamp(double p, double low, double high) { return p < low ? low : p > high ? high : p; }
inline double gelu(double p) { return p < -1000 ? 0 : 0.5 * p * std::erfc(p * (-std::numbers::sqrt2 / 2)); }
inline double modulo(double p, double q) {
  const double rest = fmod(p, q);
  return rest == 0 ? std::copysign(0.0, q) : (rest < 0) != (q < 0) ? rest + q : rest;
}

// An integer that wraps round, and that anything may divide.
struct Whole {
  Whole(int64_t number) : value(number) {}
  auto operator<=>(const Whole&) const = default;  // NOLINT(modernize-use-nullptr): a false finding.

  int64_t value;
};

inline Whole operator+(Whole p, Whole q) { return int64_t(uint64_t(p.value) + uint64_t(q.value)); }
inline Whole operator-(Whole p, Whole q) { return int64_t(uint64_t(p.value) - uint64_t(q.value)); }
inline Whole operator*(Whole p, Whole q) { return int64_t(uint64_t(p.value) * uint64_t(q.value)); }
inline Whole operator-(Whole p) { return 0 - p; }
inline Whole operator/(Whole p, Whole q) { return q == 0 ? Whole(0) : q == -1 ? -p : Whole(p.value / q.value); }
inline Whole abs(Whole p) { return p < 0 ? -p : p; }
inline Whole fmod(Whole p, Whole q) { return q == 0 || q == -1 ? 0 : p.value % q.value; }
inline Whole modulo(Whole p, Whole q) {
  const Whole rest = fmod(p, q);
  return rest != 0 && (rest < 0) != (q < 0) ? rest + q : rest;
}

template <class P, class Q>
auto select(bool condition, P p, Q q) {
  using Either = std::common_type_t<P, Q>;
  return condition ? Either(p) : Either(q);
}

template <Function kFunction, class V>
auto function_of(V x, [[maybe_unused]] V y) {
#define HONE_FORMULA(name, arity, signature, formula) \
  if constexpr (kFunction == Function::name) return formula;
  HONE_FUNCTION_TABLE(HONE_FORMULA)  // NOLINT(misc-redundant-expression): x == x tells a number from NaN.
#undef HONE_FORMULA
}

inline double activation_of(Activation function, double x, double a, double b) { HONE_RETURN_FORMULA(function); }

template <class To, class From>
To cast(From x) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_same_v<To, bool>) {
    return x != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::isnan(x)) return 0;
    return x <= From(Limits::min()) ? Limits::min() : x >= From(Limits::max()) ? Limits::max() : To(x);
  } else {
    return To(x);  // NOLINT(bugprone-signed-char-misuse): s8 is a number.
  }
}

}  // namespace hone::impl::cpu::primitives::scalars
