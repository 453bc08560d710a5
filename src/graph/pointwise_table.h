// The table of pointwise functions. The reference and every back end take their formulas from it.
//
// To add a function, append a row here and its name to hone::Activation. A row has these columns:
//
//   name         As in problem text and in hone::Activation, whose order the rows follow.
//   defaults     One for each parameter, in parentheses. The other columns call the parameters `a` and `b`.
//   requirement  What the parameters must satisfy. Error messages quote it.
//   profile      A PointwiseProfile, which the test data and the tolerances follow.
//   formula      The value at `x`. It must keep NaN, and give the function's limits at both infinities.
//
// A formula is an expression in a small vocabulary, which each user of the table defines for its own type of value:
// doubles in the reference, vectors on the CPU, and source text for a GPU. A word that one of them lacks is a compile
// error. The vocabulary has numbers, + - * /, the comparisons < and ==, and these functions:
//
//   select(condition, p, q)   p where the condition holds, otherwise q.
//   zero_if(condition, p)     select(condition, 0, p), which is cheaper on some processors.
//   clamp(p, low, high)       It keeps NaN.
//   exp(p), tanh(p)
//   gelu(p)                   p erfc(-p / sqrt(2)) / 2. Built from smaller words, it took a tenth longer on the CPU.
#pragma once

// A product of x and a factor that vanishes would be NaN at minus infinity, so those formulas start with zero_if.
// Below -1000 the factors are 0 even as doubles.
// clang-format off
#define HONE_POINTWISE_TABLE(ROW)                                                                                  \
  ROW(none,         (),             true,   clamps(-HUGE_VAL, HUGE_VAL),    x)                                     \
  ROW(relu,         (),             true,   clamps(0, HUGE_VAL),            zero_if(x < 0, x))                     \
  ROW(relu6,        (),             true,   clamps(0, 6),                   clamp(x, 0, 6))                        \
  ROW(silu,         (),             true,   varies(0, 8),                   zero_if(x < -1000, x / (1 + exp(-x)))) \
  ROW(gelu,         (),             true,   varies(0, 8),                   gelu(x)                              ) \
  ROW(sigmoid,      (),             true,   varies(-4, 4),                  1 / (1 + exp(-x)))                     \
  ROW(tanh,         (),             true,   varies(-2, 2),                  tanh(x))                               \
  ROW(hard_sigmoid, (1.0 / 6, 0.5), a > 0,  varies(-b / a, (1 - b) / a, a), clamp(a * x + b, 0, 1))                \
  ROW(hard_swish,   (),             true,   varies(-3, 4),                                                         \
      zero_if(x < -3, x * (clamp(x + 3, 0, 6) * (1.0 / 6))))                                                       \
  ROW(leaky_relu,   (0.01),         true,   varies(-HUGE_VAL, HUGE_VAL, a),                                        \
      select(x < 0, zero_if(a == 0, a * x), x))                                                                    \
  ROW(clip,         (-1, 1),        a <= b, clamps(a, b),                   clamp(x, a, b))                        \
  ROW(gelu_tanh,    (),             true,   varies(-2, 4),                                                         \
      zero_if(x < -1000, x / (1 + exp(x * (-1.5957691216057308 - 0.07135481627260025 * x * x)))))
// clang-format on
// gelu_tanh is x (1 + tanh u) / 2 = x / (1 + exp(-2 u)), with u = sqrt(2 / pi) (x + 0.044715 x^3). The second form does
// not cancel for negative x.

// The body of a function that returns the formula of `function`. The vocabulary, `x`, `a` and `b` must be in scope.
// graph/pointwise.cc makes sure that every Activation has a row.
#define HONE_RETURN_FORMULA(function)                           \
  switch (function) { HONE_POINTWISE_TABLE(HONE_FORMULA_CASE) } \
  __builtin_unreachable()
#define HONE_FORMULA_CASE(name, defaults, requirement, profile, formula) \
  case Activation::name:                                                 \
    return formula;
