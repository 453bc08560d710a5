// Pointwise functions of single numbers.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "frontends/onnx/translate/numbers.h"
#include "ops/pointwise/formula.h"

namespace hone::impl::translation {
namespace {

struct Fraction {
  Size numerator;
  int64_t denominator;
};

std::optional<Fraction> fraction_of(const Number& number) {
  constexpr int64_t kLargestDenominator = 1024;
  for (int64_t denominator = 1; denominator <= kLargestDenominator; ++denominator) {
    const double numerator = number.scale * double(denominator), nearest = std::rint(numerator);
    if (std::abs(numerator) < 0x1p40 && std::abs(numerator - nearest) <= 1e-14 * std::abs(numerator))
      return Fraction{number.size * int64_t(nearest), denominator};
  }
  return std::nullopt;
}

// 1 where the size is positive, and 0 elsewhere.
Size positive(const Size& size) { return smaller(larger(size, 0), 1); }
Size nonzero(const Size& size) { return positive(size) + positive(size * -1); }

// ONNX gives a division by 0 no result, so a size that may be 0 counts.
bool can_divide(const Size& y) { return y.least() >= 0 && y.most() > 0; }

std::optional<Size> truncated_quotient(const Size& x, const Size& y) {
  if (x.least() >= 0 && can_divide(y)) return x / y;
  if (x.most() <= 0 && can_divide(y)) return x * -1 / y * -1;
  if (x.fixed() && y.most() < 0 && y.fixed()) return *(x * -1).fixed() / *(y * -1).fixed();
  return std::nullopt;
}

std::optional<Size> size_formula(Function function, const Size& x, const Size& y) {
  switch (function) {
    case Function::neg:
      return x * -1;
    case Function::abs:
      return larger(x, x * -1);
    case Function::add:
      return x + y;
    case Function::sub:
      return x - y;
    case Function::mul:
    case Function::logical_and:
      return x * y;
    case Function::div:
      return truncated_quotient(x, y);
    case Function::mod:
      return can_divide(y) ? std::optional(x - x / y * y) : std::nullopt;
    case Function::fmod:
      return can_divide(y) && x.least() >= 0 ? std::optional(x - x / y * y) : std::nullopt;
    case Function::min:
      return smaller(x, y);
    case Function::max:
    case Function::logical_or:
      return larger(x, y);
    case Function::equal:
      return 1 - nonzero(x - y);
    case Function::logical_xor:
      return nonzero(x - y);
    case Function::less:
      return positive(y - x);
    case Function::less_equal:
      return 1 - positive(x - y);
    case Function::greater:
      return positive(x - y);
    case Function::greater_equal:
      return 1 - positive(y - x);
    case Function::logical_not:
      return 1 - x;
    default:
      return std::nullopt;
  }
}

// Of real numbers, of which one at least follows a named size.
std::optional<Number> varying_formula(Function function, const Number& x, const Number& y) {
  if (function == Function::mul) return Number{x.size * y.size, x.scale * y.scale};
  if (function == Function::div && y.fixed()) return Number{x.size, x.scale / *y.fixed()};
  if (function == Function::neg) return Number{x.size * -1, x.scale};
  const std::optional<Fraction> p = fraction_of(x), q = fraction_of(y);
  if (!p || !q) return std::nullopt;
  if (function == Function::floor) return Number{p->numerator / p->denominator};
  if (function == Function::ceil) return Number{(p->numerator + (p->denominator - 1)) / p->denominator};
  if (function != Function::add && function != Function::sub && function != Function::min && function != Function::max)
    return std::nullopt;
  return Number{*size_formula(function, p->numerator * q->denominator, q->numerator * p->denominator),
                1 / double(p->denominator * q->denominator)};
}

std::optional<Number> activated(const Pointwise& function, const Number& x, Type type) {
  if (x.fixed()) return number_of(type, function.reference(*x.fixed()));
  const PointwiseProfile profile = function.profile();
  if (!profile.is_clamp) return std::nullopt;
  const std::optional<Number> raised =
      std::isinf(profile.low) ? x : varying_formula(Function::max, x, {1, profile.low});
  return !raised || std::isinf(profile.high) ? raised : varying_formula(Function::min, *raised, {1, profile.high});
}

// An integer that would wrap round is left to the graph. Bounds are loose, so those of 32 bits are not held against a
// size that varies.
std::optional<Number> if_it_fits(const std::optional<Size>& size, Type type) {
  if (!size) return std::nullopt;
  const bool is_wide = type == Type::s64 || (type == Type::s32 && !size->fixed());
  const bool fits = double(size->least()) >= info(type).lowest && double(size->most()) <= info(type).highest;
  return is_wide || fits || type == Type::boolean ? std::optional(Number{*size}) : std::nullopt;
}

std::optional<Number> converted(const Number& x, Type from, Type to) {
  if (is_integer(from) && is_integer(to)) return if_it_fits(to == Type::boolean ? nonzero(x.size) : x.size, to);
  if (x.fixed()) return number_of(to, *x.fixed());
  if (to == Type::f32 || to == Type::f64) return x;
  const bool rounds_down =
      is_integer(to) && to != Type::boolean && (x.scale == 1 || (x.size.least() >= 0 && x.scale >= 0));
  return rounds_down ? if_it_fits(x.floor(), to) : std::nullopt;
}

}  // namespace

std::optional<Size> Number::floor() const {
  if (scale == 1) return size;
  if (fixed() && std::abs(*fixed()) < 0x1p62) return int64_t(std::floor(*fixed()));
  const std::optional<Fraction> fraction = fraction_of(*this);
  return fraction ? std::optional(fraction->numerator / fraction->denominator) : std::nullopt;
}

Number number_of(Type type, double value) {
  if (type == Type::boolean) return {value != 0 ? 1 : 0};
  int64_t element = 0;
  store_part(type, &element, 0, is_integer(type) ? std::trunc(value) : value);
  return numbers_in(type, &element, 1).front();
}

Numbers numbers_in(Type type, const void* elements, int64_t count) {
  Numbers numbers(count);
  for (int64_t i = 0; i < count; ++i) {
    if (type == Type::s64) {
      numbers[i] = {static_cast<const int64_t*>(elements)[i]};
    } else {
      const double value = load_part(type, elements, i);
      numbers[i] = is_integer(type) ? Number{int64_t(value)} : Number{1, value};
    }
  }
  return numbers;
}

LiteralOp literal_of(const TensorType& type, const Numbers& numbers) {
  LiteralOp literal{type.type, evaluate(type.shape, {})};
  literal.bytes.resize(bytes_of(type.type, std::ssize(numbers)));
  for (size_t i = 0; i < numbers.size(); ++i) {
    const int64_t whole = *numbers[i].size.fixed();
    if (type.type == Type::s64)
      std::memcpy(&literal.bytes[i * sizeof whole], &whole, sizeof whole);
    else
      store_part(type.type, literal.bytes.data(), int64_t(i), *numbers[i].fixed());
  }
  return literal;
}

std::optional<Number> evaluate_element(const PointwiseOp& op, std::span<const Number> operands, Type from, Type to) {
  const Number &x = operands.front(), &y = operands.back();
  if (std::holds_alternative<Cast>(op.function)) return converted(x, from, to);
  if (std::holds_alternative<Select>(op.function)) {
    if (x.fixed()) return operands[x.fixed() != 0 ? 1 : 2];
    return is_integer(to) ? std::optional(Number{y.size + x.size * (operands[1].size - y.size)}) : std::nullopt;
  }
  const auto* function = std::get_if<Function>(&op.function);
  if (function == nullptr) return activated(std::get<Pointwise>(op.function), x, to);
  if (is_integer(from)) return if_it_fits(size_formula(*function, x.size, y.size), to);
  if (x.fixed() && y.fixed()) return number_of(to, real_formula(*function, *x.fixed(), *y.fixed()));
  return varying_formula(*function, x, y);
}

}  // namespace hone::impl::translation
