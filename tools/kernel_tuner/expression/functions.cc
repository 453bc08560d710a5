#include "tools/kernel_tuner/expression/functions.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "base/words.h"

namespace hone::impl {
namespace {

using Args = const Object::List&;

bool precedes(const Object& a, const Object& b) { return std::is_lt(order_of(a, b)); }

Args rivals(Args arguments) {
  Args all = arguments.size() == 1 ? arguments[0].list() : arguments;
  if (all.empty()) invalid("an empty list has no least or greatest element");
  return all;
}

Object range(Args arguments) {
  const __int128_t start = arguments.size() > 1 ? arguments[0].whole() : 0,
                   stop = arguments[arguments.size() > 1 ? 1 : 0].whole(),
                   step = arguments.size() > 2 ? arguments[2].whole() : 1;
  if (step == 0) invalid("the step of a range is 0");
  require_within_limit(static_cast<long double>(stop - start) / static_cast<long double>(step));
  Object::List items;
  for (__int128_t i = start; step > 0 ? i < stop : i > stop; i += step) items.emplace_back(int64_t(i));
  return Object(std::move(items));
}

Object absolute(const Object& value) {
  return value.number() < 0 ? operator_named("-")(Object(int64_t{0}), value) : value;
}

template <double (*kRound)(double)>
Object rounded(Args arguments) {
  const Object& value = arguments[0];
  return Object((value.is_whole() ? value : Object(kRound(double(value.number())))).whole());
}

template <double (*kFunction)(double)>
Object of_real(Args arguments) {
  const double result = kFunction(double(arguments[0].number()));
  if (!std::isfinite(result)) invalid("{} is outside the function's domain", arguments[0].text());
  return Object(result);
}

template <char kSign, int64_t kStart>
Object folded(Args arguments) {
  constexpr std::array kName{kSign};
  Object total(kStart);
  for (const Object& item : arguments[0].list()) {
    item.number();
    total = operator_named({kName.data(), 1})(total, item);
  }
  return total;
}

constexpr auto kBuiltins = std::to_array<Builtin>({
    {"min", 1, SIZE_MAX, true, [](Args a) { return *std::ranges::min_element(rivals(a), precedes); }},
    {"max", 1, SIZE_MAX, true, [](Args a) { return *std::ranges::max_element(rivals(a), precedes); }},
    {"len", 1, 1, true, [](Args a) { return Object(int64_t(a[0].list().size())); }},
    {"list", 1, 1, true, [](Args a) { return Object(a[0].list()); }},
    {"sum", 1, 1, true, folded<'+', 0>},
    {"prod", 1, 1, true, folded<'*', 1>},
    {"all", 1, 1, true, [](Args a) { return Object(std::ranges::all_of(a[0].list(), &Object::truth)); }},
    {"any", 1, 1, true, [](Args a) { return Object(std::ranges::any_of(a[0].list(), &Object::truth)); }},
    {"range", 1, 3, false, range},
    {"abs", 1, 1, false, [](Args a) { return absolute(a[0]); }},
    {"pow", 2, 2, false, [](Args a) { return operator_named("**")(a[0], a[1]); }},
    {"gcd", 2, 2, false, [](Args a) { return Object(std::gcd(absolute(a[0]).whole(), absolute(a[1]).whole())); }},
    {"bool", 1, 1, false, [](Args a) { return Object(a[0].truth()); }},
    {"float", 1, 1, false, [](Args a) { return Object(double(a[0].number())); }},
    {"int", 1, 1, false, rounded<std::trunc>},
    {"round", 1, 1, false, rounded<std::nearbyint>},
    {"floor", 1, 1, false, rounded<std::floor>},
    {"ceil", 1, 1, false, rounded<std::ceil>},
    {"sqrt", 1, 1, false, of_real<std::sqrt>},
    {"exp", 1, 1, false, of_real<std::exp>},
    {"log", 1, 1, false, of_real<std::log>},
    {"log2", 1, 1, false, of_real<std::log2>},
    {"sin", 1, 1, false, of_real<std::sin>},
    {"cos", 1, 1, false, of_real<std::cos>},
});

}  // namespace

const Builtin& builtin_named(std::string_view name) {
  const auto* found = std::ranges::find(kBuiltins, name, &Builtin::name);
  if (found != kBuiltins.end()) return *found;
  std::array<std::string_view, kBuiltins.size()> names;
  std::ranges::transform(kBuiltins, names.begin(), &Builtin::name);
  invalid("there is no function '{}'; {}", printable(name), suggestion(name, names));
}

}  // namespace hone::impl
