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
  return results;
}

using Binary = x86::Value (*)(x86::Value, x86::Value);

Value operator+(Value p, Value q) { return for_each_vector(Binary{x86::operator+}, p, q);
}
Value operator-(Value p, Value q) { return for_each_vector(Binary{x86::operator-}, p, q);
}
Value operator*(Value p, Value q) { return for_each_vector(x86::operator*, p, q); }
Value operator/(Value p, Value q) { return for_each_vector(x86::operator/, p, q); }
Value operator-(Value p) {
  return for_each_vector(
      +[](x86::Value one) { return -std::move(one); }, p);
}
Condition operator<(Value p, Value q) { return for_each_vector(x86::operator<, p, q); }
Condition operator==(Value p, Value q) { return for_each_vector(x86::operator==, p, q); }

Value select(Condition condition, Value p, Value q) { return for_each_vector(x86::select, condition, p, q); }
Value zero_if(Condition condition, Value p) { return for_each_vector(x86::zero_if, condition, p); }
Value multiply_add(Value p, Value q, Value addend) { return for_each_vector(x86::multiply_add, p, q, addend); }
Value min(Value p, Value q) { return for_each_vector(x86::min, p, q); }
Value max(Value p, Value q) { return for_each_vector(x86::max, p, q); }
Value clamp(Value p, Value low, Value high) { return min(std::move(high), max(std::move(low), std::move(p))); }

Value abs(Value p) {
  return for_each_vector(
      +[](x86::Value one) { return bit_and(std::move(one), x86::Value::of_bits(INT32_MAX)); }, p);
}

Value with_sign_of(Value sign, Value magnitude) {
  const auto word = [](x86::Value from, x86::Value to) {
    return bit_or(bit_and(std::move(from), -0.0), std::move(to));
  };
  return for_each_vector(+word, sign, magnitude);
}

Value shift_left(Value p, Several<int> bits) { return for_each_vector(x86::shift_left, p, bits); }

#define HONE_APPROXIMATION inline
#include "backends/cpu/microkernels/approximations-inl.h"
#undef HONE_APPROXIMATION

Value formula(Activation function, const Value& x, double a, double b) { HONE_RETURN_FORMULA(function); }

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
