#include "backends/cpu/microkernels/x86/activations.h"

#include <algorithm>
#include <iterator>
#include <numbers>
#include <vector>

#include "graph/normal_tail.h"
#include "graph/pointwise_table.h"

namespace hone::impl::cpu::x86 {
namespace lockstep {

// An item for each vector, or one that serves them all.
template <class Item>
struct Several {
  Several(std::vector<Item> each) : items(std::move(each)) {}
  template <class Number>
  requires std::is_arithmetic_v<Number> Several(Number number) : items{Item(number)} {}

  // The last to take an item may reuse its register.
  Item take(size_t index, size_t count) { return items.size() == count ? std::move(items[index]) : items[0]; }

  std::vector<Item> items;
};

using Value = Several<x86::Value>;
using Condition = Several<x86::Condition>;

template <class Result, class... Items>
Several<Result> for_each_vector(Result (*word)(Items...), Several<Items>&... operands) {
  const size_t count = std::max({operands.items.size()...});
  std::vector<Result> results;
  results.reserve(count);
  for (size_t i = 0; i < count; ++i) results.push_back(word(operands.take(i, count)...));
  (operands.items.clear(), ...);  // Parameters would otherwise live until the end of the caller's whole expression.
  return results;
}

// A number is loaded once for all the vectors. Loading it for each would take longer than the arithmetic.
template <class... Items>
Value computed(x86::Value (*word)(Items...), Several<Items>&... operands) {
  Assembler* code = nullptr;
  for (const Value* operand : {&operands...}) {
    if (operand->items.size() > 1 && code == nullptr) code = operand->items[0].code();
  }
  for (Value* operand : {&operands...}) {
    if (operand->items.size() == 1 && code != nullptr) operand->items[0] = in_register(*code, operand->items[0]);
  }
  return for_each_vector(word, operands...);
}

Value operator+(Value p, Value q) { return computed(x86::operator+, p, q); }
Value operator-(Value p, Value q) { return computed(x86::operator-, p, q); }
Value operator*(Value p, Value q) { return computed(x86::operator*, p, q); }
Value operator/(Value p, Value q) { return computed(x86::operator/, p, q); }
Value multiply_add(Value p, Value q, Value addend) { return computed(x86::multiply_add, p, q, addend); }
Value min(Value p, Value q) { return computed(x86::min, p, q); }
Value max(Value p, Value q) { return computed(x86::max, p, q); }
Value bit_and(Value p, Value q) { return computed(x86::bit_and, p, q); }
Value bit_xor(Value p, Value q) { return computed(x86::bit_xor, p, q); }

Condition operator<(Value p, Value q) { return for_each_vector(x86::operator<, p, q); }
Condition operator==(Value p, Value q) { return for_each_vector(x86::operator==, p, q); }
Value select(Condition condition, Value p, Value q) { return for_each_vector(x86::select, condition, p, q); }
Value zero_if(Condition condition, Value p) { return for_each_vector(x86::zero_if, condition, p); }
Value shift_left(Value p, Several<int> bits) { return for_each_vector(x86::shift_left, p, bits); }

Value operator-(Value p) { return bit_xor(std::move(p), -0.0); }
Value abs(Value p) { return bit_and(std::move(p), std::vector{x86::Value::of_bits(INT32_MAX)}); }
Value clamp(Value p, Value low, Value high) { return min(std::move(high), max(std::move(low), std::move(p))); }
Value with_sign_of(Value sign, Value magnitude) {
  return bit_xor(bit_and(std::move(sign), -0.0), std::move(magnitude));
}

#define HONE_APPROXIMATION inline
#include "backends/cpu/microkernels/approximations-inl.h"
#undef HONE_APPROXIMATION

// The functions that networks use most have shorter forms than the table's. They divide anyway, so they can take their
// exponential as a ratio, which needs half the multiply-adds of a polynomial.

// scale * above / below
struct Ratio {
  Value scale, above, below;
};

// 2^(factor * p), for exponents from -127, where it gives 0, to 128, where it gives infinity. It is good to 4.4e-7.
Ratio exp2_ratio(Value p, double factor) {
  constexpr double kShifter = 0x1.8p23 + 127;  // As in exp2().
  // The minimax fit of (a + b f + f^2) / (a - b f + f^2) to 2^f, for |f| <= 1/2.
  constexpr double kA = 25.0391133, kB = 8.67784114;
  Value shifted = multiply_add(p, factor, kShifter);
  Value fraction = multiply_add(std::move(p), factor, kShifter - shifted);
  Value scale = shift_left(std::move(shifted), 23);
  Value above = multiply_add(fraction + kB, fraction, kA);
  Value below = multiply_add(std::move(fraction), -2 * kB, above);
  return {std::move(scale), std::move(above), std::move(below)};
}

Value short_sigmoid(Value p) {
  constexpr double kLn2 = std::numbers::ln2;
  auto [scale, above, below] = exp2_ratio(clamp(std::move(p), -128 * kLn2, 127 * kLn2), -std::numbers::log2e);
  Value sum = multiply_add(std::move(above), std::move(scale), below);
  return std::move(below) / std::move(sum);
}

// The gate is 0 long before the bound, which keeps minus infinity from making NaN of that.
Value gated(const Value& x, Value gate) { return max(-1000, x) * std::move(gate); }

// As gelu() above. The tail is exp(-s * s / 2) times a rational function of s, whose minimax fit is good to 8e-8 up to
// s = 1. Beyond that its error grows, but less than that from rounding the exponent.
Value short_gelu(const Value& x) {
  constexpr double kVanishes = 13.27;  // The exponent is -127 here.
  const Value s = min(abs(x), kVanishes);
  Ratio tail = exp2_ratio(s * s, -std::numbers::log2e / 2);
  tail.scale = std::move(tail.scale) * s;
  tail.above = std::move(tail.above) * std::move(tail.scale);
  tail.above = std::move(tail.above) * polynomial(s, 0.398817901, 2.97491779, 9.36214339, 13.609449);
  Value divisor = s + 7.44675937;
  for (const double coefficient : {24.6094404, 40.4416969, 27.2189002})
    divisor = multiply_add(std::move(divisor), s, coefficient);
  tail.below = std::move(tail.below) * std::move(divisor);
  Value loss = std::move(tail.above) / std::move(tail.below);
  return max(0, x) - std::move(loss);
}

Value formula(Activation function, const Value& x, double a, double b) {
  if (function == Activation::sigmoid) return short_sigmoid(x);
  if (function == Activation::silu) return gated(x, short_sigmoid(x));
  if (function == Activation::gelu) return short_gelu(x);
  if (function == Activation::gelu_tanh)
    return gated(x, short_sigmoid(x * multiply_add(x * x, 0.07135481627260025, 1.5957691216057308)));
  HONE_RETURN_FORMULA(function);
}

}  // namespace lockstep

int registers_to_activate(Isa isa, const PointwiseChain& chain) {
  Assembler trial(isa);
  Value x(trial, trial.ptr[trial.rax]);
  activate(chain, {&x, 1});
  return trial.most_taken();
}

void activate(const PointwiseChain& chain, std::span<Value> vectors) {
  lockstep::Value x = std::vector(std::move_iterator(vectors.begin()), std::move_iterator(vectors.end()));
  // The parameters are rounded first, as on every other path, since a formula may compare them.
  for (const Pointwise& function : chain.functions())
    x = lockstep::formula(function.function(), x, float(function.a()), float(function.b()));
  std::ranges::move(x.items, vectors.begin());
}

}  // namespace hone::impl::cpu::x86
