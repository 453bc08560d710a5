#include "backends/gpu/formulas.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "graph/normal_tail.h"
#include "graph/pointwise_table.h"

namespace hone::impl::gpu {
namespace {

// The vocabulary of graph/pointwise_table.h and function_table.h, in which each operation writes its own source text.
// Values have the type kType, which is f32, f64, s32 or s64. With kQuick, a quotient may be off by two units, and
// nothing branches.
template <Type kType, bool kQuick = false>
struct SourceVocabulary {
  static constexpr bool kIntegers = kType == Type::s32 || kType == Type::s64;

  struct Value {
    Value(std::string source) : text(std::move(source)) {}
    Value(double number)
        : text(kIntegers ? fmt::format("((Real){})", int64_t(number)) : real_literal(number, kType == Type::f64)) {}

    static Value infix(const Value& p, std::string_view sign, const Value& q) {
      return fmt::format("({} {} {})", p.text, sign, q.text);
    }
    // Only unsigned integers may wrap round.
    static Value wrapping(const Value& p, std::string_view sign, const Value& q) {
      if (!kIntegers) return infix(p, sign, q);
      return fmt::format("((Real)(({0}){1} {2} ({0}){3}))", kType == Type::s64 ? "ulong" : "uint", p.text, sign,
                         q.text);
    }

    friend Value operator+(const Value& p, const Value& q) { return wrapping(p, "+", q); }
    friend Value operator-(const Value& p, const Value& q) { return wrapping(p, "-", q); }
    friend Value operator*(const Value& p, const Value& q) { return wrapping(p, "*", q); }
    friend Value operator/(const Value& p, const Value& q) {
      if (kQuick) return fmt::format("QUICK_QUOTIENT({}, {})", p.text, q.text);
      return kIntegers ? zero_if(q == 0, select(q == -1, -p, infix(p, "/", q))) : infix(p, "/", q);
    }
    friend Value operator-(const Value& p) { return kIntegers ? 0 - p : Value(fmt::format("(-{})", p.text)); }
    friend Value operator<(const Value& p, const Value& q) { return infix(p, "<", q); }
    friend Value operator<=(const Value& p, const Value& q) { return infix(p, "<=", q); }
    friend Value operator==(const Value& p, const Value& q) { return infix(p, "==", q); }

    std::string text;
  };

  static Value select(const Value& condition, const Value& p, const Value& q) {
    if (kQuick) return fmt::format("QUICK_SELECT({}, {}, {})", condition.text, p.text, q.text);
    return fmt::format("({} ? {} : {})", condition.text, p.text, q.text);
  }
  static Value zero_if(const Value& condition, const Value& p) { return select(condition, 0.0, p); }
  static Value clamp(const Value& p, const Value& low, const Value& high) {
    return select(p < low, low, select(high < p, high, p));
  }
#define HONE_LIBRARY_CALL(name) \
  static Value name(const Value& p) { return fmt::format(#name "({})", p.text); }
  // clang-format off
  HONE_LIBRARY_CALL(exp) HONE_LIBRARY_CALL(expm1) HONE_LIBRARY_CALL(log) HONE_LIBRARY_CALL(log1p)
  HONE_LIBRARY_CALL(tanh) HONE_LIBRARY_CALL(sin) HONE_LIBRARY_CALL(cos) HONE_LIBRARY_CALL(erf) HONE_LIBRARY_CALL(erfc)
  HONE_LIBRARY_CALL(sqrt) HONE_LIBRARY_CALL(fabs) HONE_LIBRARY_CALL(floor) HONE_LIBRARY_CALL(ceil) HONE_LIBRARY_CALL(rint)
#undef HONE_LIBRARY_CALL
  static Value abs(const Value& p) { return kIntegers ? select(p < 0, -p, p) : fabs(p); }
  // clang-format on
  static Value pow(const Value& p, const Value& q) { return fmt::format("pow({}, {})", p.text, q.text); }
  static Value fmod(const Value& p, const Value& q) {
    if (kIntegers) return zero_if(q == 0, zero_if(q == -1, Value::infix(p, "%", q)));
    return fmt::format("fmod({}, {})", p.text, q.text);
  }
  static Value modulo(const Value& p, const Value& q) {
    const Value rest = fmod(p, q);
    const Value with_sign_of_q = kIntegers ? rest : select(q < 0, -fabs(rest), fabs(rest));  // It matters for a zero.
    return select(select(q < 0, 0 < rest, rest < 0), rest + q, with_sign_of_q);
  }
  // The library's erfc is several times as long as the approximation, and has a branch.
  static Value gelu(const Value& p) {
    if (!kQuick) return zero_if(p < -1000, 0.5 * p * erfc(p * (-std::numbers::sqrt2 / 2)));
    const Value s = fabs(p), t = 3 / (3 + s);
    const std::array coefficients{HONE_NORMAL_TAIL};
    Value factor = coefficients[0];
    for (size_t i = 1; i < coefficients.size(); ++i) factor = factor * t + coefficients[i];
    const Value density = fmt::format("QUICK_EXP2({})", (s * s * (-std::numbers::log2e / 2)).text);
    return zero_if(p < 0, p) - density * factor * (select(s < HONE_END_OF_NORMAL_TAIL, s, 0.0) * t);
  }

  static Value formula(Activation function, const Value& x, const Value& a, const Value& b) {
    HONE_RETURN_FORMULA(function);
  }

  static Value formula(Function function, const Value& x, const Value& y) {
#define HONE_FUNCTION_CASE(name, arity, signature, expression) \
  case Function::name:                                         \
    return expression;
    switch (function) { HONE_FUNCTION_TABLE(HONE_FUNCTION_CASE) }
#undef HONE_FUNCTION_CASE
    __builtin_unreachable();
  }
};

}  // namespace

std::string real_literal(double value, bool doubles) {
  // NVRTC would leave a division by zero to run time, wherever the number is used.
  if (std::isinf(doubles ? value : float(value)))
    return value < 0 ? "((Real)as_float(0xFF800000U))" : "((Real)as_float(0x7F800000U))";
  return fmt::format("((Real){:a}{})", doubles ? value : float(value), doubles ? "" : "f");
}

std::string pointwise_source(const Pointwise& function, const std::string& argument, bool doubles) {
  return doubles ? SourceVocabulary<Type::f64>::formula(function.function(), argument, function.a(), function.b()).text
                 : SourceVocabulary<Type::f32, true>::formula(function.function(), argument, function.a(), function.b())
                       .text;
}

std::string function_source(Function function, Type operands, const std::string& x, const std::string& y) {
  if (operands == Type::f64) return SourceVocabulary<Type::f64>::formula(function, x, y).text;
  if (operands == Type::s64) return SourceVocabulary<Type::s64>::formula(function, x, y).text;
  return is_integer(operands) ? SourceVocabulary<Type::s32>::formula(function, x, y).text
                              : SourceVocabulary<Type::f32>::formula(function, x, y).text;
}

// No literal is the lowest int or long, since its minus sign is an operator.
std::string lowest_source(Type type) {
  if (!is_integer(type)) return real_literal(-HUGE_VAL, type == Type::f64);
  return info(type).lowest == 0 ? "0" : fmt::format("(-{} - 1)", highest_source(type));
}

std::string highest_source(Type type) {
  if (!is_integer(type)) return real_literal(HUGE_VAL, type == Type::f64);
  return std::to_string(type == Type::s64 ? INT64_MAX : int64_t(info(type).highest));
}

}  // namespace hone::impl::gpu
