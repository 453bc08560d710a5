#include "backends/gpu/formulas.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "base/fail.h"
#include "graph/pointwise_table.h"

namespace hone::impl::gpu {
namespace {

// The vocabulary of graph/pointwise_table.h, in which each operation writes its own source text.
template <bool kDoubles>
struct SourceVocabulary {
  struct Value {
    Value(std::string source) : text(std::move(source)) {}
    Value(double number) : text(real_literal(number, kDoubles)) {}

    friend Value operator+(const Value& p, const Value& q) { return fmt::format("({} + {})", p.text, q.text); }
    friend Value operator-(const Value& p, const Value& q) { return fmt::format("({} - {})", p.text, q.text); }
    friend Value operator*(const Value& p, const Value& q) { return fmt::format("({} * {})", p.text, q.text); }
    friend Value operator/(const Value& p, const Value& q) { return fmt::format("({} / {})", p.text, q.text); }
    friend Value operator-(const Value& p) { return fmt::format("(-{})", p.text); }
    friend Value operator<(const Value& p, const Value& q) { return fmt::format("({} < {})", p.text, q.text); }
    friend Value operator==(const Value& p, const Value& q) { return fmt::format("({} == {})", p.text, q.text); }

    std::string text;
  };

  static Value select(const Value& condition, const Value& p, const Value& q) {
    return fmt::format("({} ? {} : {})", condition.text, p.text, q.text);
  }
  static Value zero_if(const Value& condition, const Value& p) { return select(condition, 0.0, p); }
  static Value clamp(const Value& p, const Value& low, const Value& high) {
    return select(p < low, low, select(high < p, high, p));
  }
  static Value exp(const Value& p) { return fmt::format("exp({})", p.text); }
  static Value tanh(const Value& p) { return fmt::format("tanh({})", p.text); }
  static Value gelu(const Value& p) {
    return zero_if(p < -1000, 0.5 * p * Value(fmt::format("erfc({})", (p * (-std::numbers::sqrt2 / 2)).text)));
  }

  static Value formula(Activation function, const Value& x, const Value& a, const Value& b) {
    HONE_RETURN_FORMULA(function);
  }
};

}  // namespace

std::string real_literal(double value, bool doubles) {
  if (std::isinf(doubles ? value : float(value))) return fmt::format("((Real)({}1.0f / 0.0f))", value < 0 ? "-" : "");
  return fmt::format("((Real){:a}{})", doubles ? value : float(value), doubles ? "" : "f");
}

std::string pointwise_source(const Pointwise& function, const std::string& argument, bool doubles) {
  return doubles ? SourceVocabulary<true>::formula(function.function(), argument, function.a(), function.b()).text
                 : SourceVocabulary<false>::formula(function.function(), argument, function.a(), function.b()).text;
}

}  // namespace hone::impl::gpu
