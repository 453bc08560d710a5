// The table of the pointwise functions that only graphs have. Activations, which an epilogue can hold too, are the rows
// of pointwise_table.h. The reference and every back end take their formulas from these two tables.
//
// A row has these columns:
//
//   name       As in a graph's text.
//   arity      The number of operands, which the formula calls x and y. They have one type.
//   signature  The types of the operands and of the result, as a Signature.
//   formula    The value. A truth is 1 or 0.
//
// The vocabulary is that of pointwise_table.h, and also <=, the C library's abs, sqrt, log, log1p, expm1, erf, sin,
// cos, floor, ceil, rint, pow and fmod, and one more word:
//
//   modulo(p, q)   The remainder that has the sign of q.
//
// Integers wrap round. Their / rounds toward zero, and /, fmod and modulo give 0 for a divisor of 0. `round` takes a
// tie to the even number, and `min` and `max` keep NaN.
//
// A new row also needs its tolerance in real_function() of ops/pointwise/op_reference.cc, and its accuracy in
// tests/graph/cpu_map_test.cc.
#pragma once

#include <array>
#include <string_view>

// clang-format off
#define HONE_FUNCTION_TABLE(ROW)                                                   \
  ROW(neg,           1, numbers,    -x)                                            \
  ROW(abs,           1, numbers,    abs(x))                                        \
  ROW(sign,          1, numbers,    select(x < 0, -1, select(0 < x, 1, x)))        \
  ROW(reciprocal,    1, reals,      1 / x)                                         \
  ROW(sqrt,          1, reals,      sqrt(x))                                       \
  ROW(rsqrt,         1, reals,      1 / sqrt(x))                                   \
  ROW(exp,           1, reals,      exp(x))                                        \
  ROW(expm1,         1, reals,      expm1(x))                                      \
  ROW(log,           1, reals,      log(x))                                        \
  ROW(softplus,      1, reals,      zero_if(x < 0, x) + log1p(exp(-abs(x))))       \
  ROW(erf,           1, reals,      erf(x))                                        \
  ROW(sin,           1, reals,      sin(x))                                        \
  ROW(cos,           1, reals,      cos(x))                                        \
  ROW(floor,         1, reals,      floor(x))                                      \
  ROW(ceil,          1, reals,      ceil(x))                                       \
  ROW(round,         1, reals,      rint(x))                                       \
  ROW(is_nan,        1, comparison, select(x == x, 0, 1))                          \
  ROW(add,           2, numbers,    x + y)                                         \
  ROW(sub,           2, numbers,    x - y)                                         \
  ROW(mul,           2, numbers,    x * y)                                         \
  ROW(div,           2, numbers,    x / y)                                         \
  ROW(mod,           2, numbers,    modulo(x, y))                                  \
  ROW(fmod,          2, numbers,    fmod(x, y))                                    \
  ROW(pow,           2, reals,      pow(x, y))                                     \
  ROW(min,           2, numbers,    select(x < y, x, select(x == x, y, x)))        \
  ROW(max,           2, numbers,    select(y < x, x, select(x == x, y, x)))        \
  ROW(equal,         2, comparison, select(x == y, 1, 0))                          \
  ROW(less,          2, comparison, select(x < y, 1, 0))                           \
  ROW(less_equal,    2, comparison, select(x <= y, 1, 0))                          \
  ROW(greater,       2, comparison, select(y < x, 1, 0))                           \
  ROW(greater_equal, 2, comparison, select(y <= x, 1, 0))                          \
  ROW(logical_not,   1, logic,      1 - x)                                         \
  ROW(logical_and,   2, logic,      x * y)                                         \
  ROW(logical_or,    2, logic,      x + y - x * y)                                 \
  ROW(logical_xor,   2, logic,      select(x == y, 0, 1))
// clang-format on

namespace hone::impl {

enum class Signature {
  reals,       // Floating-point operands, and a result of their type.
  numbers,     // The same, or integers.
  comparison,  // Operands of any type, and a boolean result.
  logic        // Booleans.
};

#define HONE_ENUMERATOR(name, ...) name,
enum class Function { HONE_FUNCTION_TABLE(HONE_ENUMERATOR) };
#undef HONE_ENUMERATOR

struct FunctionInfo {
  std::string_view name;
  int arity;
  Signature signature;
};

#define HONE_FUNCTION_INFO(name, arity, signature, formula) FunctionInfo{#name, arity, Signature::signature},
inline constexpr std::array kFunctions{HONE_FUNCTION_TABLE(HONE_FUNCTION_INFO)};
#undef HONE_FUNCTION_INFO

constexpr const FunctionInfo& info(Function function) { return kFunctions.at(static_cast<size_t>(function)); }

}  // namespace hone::impl
