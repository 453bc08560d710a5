#include "ops/pointwise/formula.h"

#include <cmath>
#include <type_traits>

namespace hone::impl {
namespace {
namespace function_vocabulary {

// It holds the product of any two operands.
using Wide = __int128_t;

using std::exp, std::expm1, std::log, std::log1p, std::sqrt, std::erf, std::sin, std::cos, std::floor, std::ceil,
    std::pow;

template <class P, class Q>
auto select(bool condition, P p, Q q) {
  using Number = std::common_type_t<P, Q>;
  return condition ? Number(p) : Number(q);
}
double zero_if(bool condition, double p) { return condition ? 0 : p; }
// To even, whatever the thread's rounding mode.
double rint(double p) { return std::isfinite(p) ? p - std::remainder(p, 1.0) : p; }
double abs(double p) { return std::fabs(p); }
Wide abs(Wide p) { return p < 0 ? -p : p; }
double fmod(double p, double q) { return std::fmod(p, q); }
Wide fmod(Wide p, Wide q) { return q == 0 ? 0 : p % q; }
template <class Number>
Number modulo(Number p, Number q) {
  const Number remainder = fmod(p, q);
  if (remainder == 0) return q < 0 ? -Number(0) : Number(0);
  return (remainder < 0) != (q < 0) ? remainder + q : remainder;
}

// NOLINTBEGIN(bugprone-macro-parentheses, misc-redundant-expression)
#define HONE_CASE(name, arity, signature, formula)                                                            \
  case Function::name:                                                                                        \
    if constexpr (std::is_same_v<Number, double> || Signature::signature != Signature::reals) return formula; \
    break;
template <class Number>
Number formula_of(Function function, Number x, Number y) {
  switch (function) { HONE_FUNCTION_TABLE(HONE_CASE) }
  __builtin_unreachable();
}
#undef HONE_CASE
// NOLINTEND(bugprone-macro-parentheses, misc-redundant-expression)

}  // namespace function_vocabulary
}  // namespace

double real_formula(Function function, double x, double y) { return function_vocabulary::formula_of(function, x, y); }

uint64_t integer_formula(Function function, int64_t x, int64_t y) {
  if (function == Function::div && y == 0) return 0;
  return uint64_t(function_vocabulary::formula_of<function_vocabulary::Wide>(function, x, y));
}

}  // namespace hone::impl
