// The reference of the pointwise operations.
#include <algorithm>
#include <array>

#include "ops/graph/reference.h"
#include "ops/pointwise/formula.h"

namespace hone::impl {
namespace {

using PointwiseOperands = std::array<Element, 3>;

// A jump is no small error that cancels with others.
Element as_jump(Element x) {
  x.typical = x.error;
  return x;
}

Element as_truth(const Element& x) {
  const Element truth = Element::integer(int64_t(x.value));
  return x.error > 0 ? as_jump(truth.widened(1)) : truth;
}

// The formula's value, with the error that its operands cause and that a kernel adds before it stores the result.
Element real_function(Function function, const Element& x, const Element& y, Type type) {
  const Arithmetic inside = Arithmetic::inside(type);
  const Element result = propagated([&](double p, double q) { return real_formula(function, p, q); }, x, y);
  const auto unless = [&](bool is_open, const Element& decided) {
    return is_open ? Element::undecided(result.value) : decided;
  };
  const bool is_near_zero = x.may_be_zero();
  switch (function) {
    case Function::neg:
    case Function::abs:
    case Function::min:
    case Function::max:
    case Function::logical_not:
    case Function::logical_and:
    case Function::logical_or:
    case Function::logical_xor:
      return result;
    case Function::mul:
      // Where a spelled-out activation multiplies 0 by infinity, the activation itself gives its limit.
      if (std::isnan(result.value) && (std::isinf(x.value) || std::isinf(y.value)) && (x.value == 0 || y.value == 0))
        return Element::undecided(result.value);
      [[fallthrough]];
    case Function::add:
    case Function::sub:
      // In the other types, storing the result shows whether it is exact.
      return unless(std::isinf(result.value) && x.is_finite() && y.is_finite(),
                    type == Type::f64 ? inside.inexact(result) : result);
    case Function::sign:
    case Function::floor:
    case Function::ceil:
    case Function::round:
    case Function::is_nan:
    case Function::less:
    case Function::less_equal:
    case Function::greater:
    case Function::greater_equal:
      return as_jump(result);
    case Function::equal:
      return result.widened(x.error + y.error > 0 && std::abs(x.value - y.value) <= x.error + y.error ? 1 : 0);
    case Function::reciprocal:
      return inside.div({.value = 1}, x);
    case Function::div:
      return inside.div(x, y);
    case Function::sqrt:
      return inside.inexact(result, 4);
    case Function::rsqrt:
      return unless(is_near_zero, inside.inexact(result, 8));
    case Function::exp:
      return inside.exp(x);
    case Function::expm1:
      return unless(inside.exp(x).is_undecided(),
                    inside.approximate(result, x.value > 1 && x.is_finite() ? result.value * x.value / 16 : 0));
    case Function::log:
    case Function::softplus:
    case Function::erf:
      return inside.approximate(result, 1);
    case Function::sin:
    case Function::cos:
      // Between the ends of a large error lie peaks. The reduction of a large argument may cost a rounding of it.
      return inside.approximate(result.widened(x.error > 0.25 ? x.error : 0),
                                x.is_finite() ? 1 + std::abs(x.value) / 16 : 1);
    case Function::mod:
    case Function::fmod: {
      const Element quotient = propagated([](double p, double q) { return std::floor(p / q); }, x, y);
      const bool may_jump = quotient.error > 0 || (y.error > 0 && y.may_be_zero());
      return unless(may_jump, function == Function::mod ? inside.inexact(result) : result);
    }
    case Function::pow: {
      // It may be computed as exp(y log x). A negative base has a power only for a whole exponent.
      const bool is_open = (is_near_zero && y.value < y.error) || (x.value < x.error && y.error > 0) ||
                           (std::isinf(result.value) && x.is_finite() && y.is_finite());
      const double exponent = std::isnormal(result.value) ? std::abs(std::log(std::abs(result.value))) : 0;
      return unless(is_open, inside.approximate(inside.inexact(result, 4 * exponent)).widened(4 * inside.smallest()));
    }
  }
  __builtin_unreachable();
}

// Each takes the type of the first input, and that of the result.
Element pointwise_element(Function function, const PointwiseOperands& operands, Type from, Type to) {
  const Element &x = operands[0], &y = operands[1];
  if (is_integer(from)) {
    const Element result = wrapped(to, integer_formula(function, x.whole, y.whole));
    return x.error + y.error > 0 ? result.widened(HUGE_VAL) : result;
  }
  const Element result = real_function(function, x, y, from);
  return to == Type::boolean ? as_truth(result) : Arithmetic(to).rounded(result);
}

Element pointwise_element(const Pointwise& activation, const PointwiseOperands& operands, Type /*from*/, Type to) {
  const Element& x = operands[0];
  const PointwiseProfile profile = activation.profile();
  Element y = propagated([&](double p) { return activation.reference(p); }, x);
  // A curved function may have a dip between the ends of a large error.
  if (!profile.is_clamp) y = Arithmetic::inside(to).approximate(y.widened(x.error > 0.25 ? x.error : 0), profile.gain);
  return Arithmetic(to).rounded(y);
}

Element pointwise_element(Select /*select*/, const PointwiseOperands& operands, Type /*from*/, Type /*to*/) {
  const bool holds = operands[0].whole != 0;
  const Element &chosen = operands[holds ? 1 : 2], &other = operands[holds ? 2 : 1];
  if (operands[0].error == 0) return chosen;
  if (!chosen.is_finite() || !other.is_finite()) return Element::undecided(chosen.value);
  Element either = chosen;
  either.error = std::max(chosen.error, std::abs(chosen.value - other.value) + other.error);
  return as_jump(either);
}

Element pointwise_element(Cast /*cast*/, const PointwiseOperands& operands, Type from, Type to) {
  const Element& x = operands[0];
  if (!is_integer(to)) {
    if (x.error == 0 && x.typical > 0) return Arithmetic(to).rounded(Element{.value = x.value}.widened(x.typical));
    const Element y = Arithmetic(to).rounded({.value = x.value, .error = x.error, .typical = x.typical});
    // From an exact number that f32 holds, there is one rounding and so one right result.
    const bool is_normal =
        std::abs(x.value) >= Arithmetic(Type::f32).smallest() && std::abs(x.value) <= info(Type::f32).highest;
    return x.error == 0 && is_normal && double(float(x.value)) == x.value ? Element{.value = y.value} : y;
  }
  if (to == Type::boolean)
    return as_truth({.value = double(x.value != 0), .error = x.may_be_zero() || x.is_undecided() ? x.error : 0});
  if (is_integer(from)) return wrapped(to, x.whole).widened(x.error > 0 ? HUGE_VAL : 0);
  const auto cut = [&](double p) {
    return std::isnan(p) ? 0 : std::trunc(std::clamp(p, info(to).lowest, to == Type::s64 ? 0x1p63 : info(to).highest));
  };
  Element y = as_jump(propagated(cut, x));
  y.whole = y.value == 0x1p63 ? INT64_MAX : int64_t(y.value);
  return y;
}

struct PointwiseOpReference final : OpReference<PointwiseOp> {
  void compute(const PointwiseOp& op, const ReferenceCall& call) const override {
    Array& y = call.output();
    std::visit(
        [&](const auto& function) {
          y.fill([&](const Indices& index) {
            PointwiseOperands operands;
            for (size_t i = 0; i < call.inputs.size(); ++i) operands.at(i) = call.input(i).at(index);
            return pointwise_element(function, operands, call.input().type, y.type);
          });
        },
        op.function);
  }

  std::optional<DataNeed> need(const PointwiseOp& op, const NeedQuery& query) const override {
    const auto* function = std::get_if<Function>(&op.function);
    if (function == nullptr)
      return std::holds_alternative<Select>(op.function) && query.input == 0 ? std::nullopt : query.of_output;
    const auto is_one_of = [&](std::initializer_list<Function> list) {
      return std::ranges::find(list, *function) != list.end();
    };
    const bool must_be_positive =
        query.input == 0
            ? is_one_of({Function::sqrt, Function::rsqrt, Function::log, Function::reciprocal, Function::pow})
            : is_one_of({Function::div});
    // A power is most often a square, whose base should have both signs. Its exponent then has one element.
    if (*function == Function::pow && element_count(query.extents[1]) == 1) return std::nullopt;
    if (must_be_positive) return DataNeed{0.25, 3};
    if (!query.of_output || !query.of_output->is_strict) return std::nullopt;
    // An index is often a sum of a position and an offset.
    if (*function == Function::add) return DataNeed{query.of_output->low / 2, query.of_output->high / 2, true};
    return is_one_of({Function::min, Function::max}) ? query.of_output : std::nullopt;
  }
};

constexpr PointwiseOpReference kPointwiseOpReference;

}  // namespace

const OpReference<PointwiseOp>& op_reference(const PointwiseOp& /*op*/) { return kPointwiseOpReference; }

}  // namespace hone::impl
