#include "tools/kernel_tuner/expression/object.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "base/words.h"

namespace hone::impl {
namespace {

using Wide = __int128_t;

Object narrowed(Wide result) {
  if (result < INT64_MIN || result > INT64_MAX) invalid("a whole number does not fit in 64 bits");
  return Object(int64_t(result));
}

bool both_whole(const Object& a, const Object& b) { return a.is_whole() && b.is_whole(); }
double real(const Object& a) { return double(a.number()); }

// The operand of a shift or of a bitwise operator.
int64_t bits_of(const Object& a) {
  if (!a.is_whole()) invalid("expected a whole number, not {}", a.text());
  return a.whole();
}

int64_t shift_of(const Object& a) {
  if (bits_of(a) < 0) invalid("a shift by {} is negative", a.text());
  return std::min<int64_t>(a.whole(), 64);
}

void require_divisor(const Object& divisor) {
  if (divisor.number() == 0) invalid("division by zero");
}

Object add(const Object& a, const Object& b) {
  if (a.is_string()) return Object(a.string() + b.string());
  if (!a.is_list()) return both_whole(a, b) ? narrowed(Wide{a.whole()} + b.whole()) : Object(real(a) + real(b));
  Object::List items = a.list();
  items.insert(items.end(), b.list().begin(), b.list().end());
  return Object(std::move(items));
}

Object subtract(const Object& a, const Object& b) {
  return both_whole(a, b) ? narrowed(Wide{a.whole()} - b.whole()) : Object(real(a) - real(b));
}

Object repeated(const Object& list, int64_t times) {
  require_within_limit(static_cast<long double>(list.weight() - 1) * times);
  Object::List items;
  for (; times > 0 && !list.list().empty(); --times) items.insert(items.end(), list.list().begin(), list.list().end());
  return Object(std::move(items));
}

Object multiply(const Object& a, const Object& b) {
  if (a.is_list() || b.is_list()) return a.is_list() ? repeated(a, bits_of(b)) : repeated(b, bits_of(a));
  return both_whole(a, b) ? narrowed(Wide{a.whole()} * b.whole()) : Object(real(a) * real(b));
}

Object divide(const Object& a, const Object& b) {
  require_divisor(b);
  return Object(real(a) / real(b));
}

// It has the sign of the divisor.
Object modulo(const Object& a, const Object& b) {
  require_divisor(b);
  const auto toward = [](auto rest, auto by) { return Object(rest != 0 && (rest < 0) != (by < 0) ? rest + by : rest); };
  if (!both_whole(a, b)) return toward(std::fmod(real(a), real(b)), real(b));
  return toward(b.whole() == -1 ? 0 : a.whole() % b.whole(), b.whole());
}

Object floor_divide(const Object& a, const Object& b) {
  const Object rest = modulo(a, b);
  if (both_whole(a, b)) return narrowed((Wide{a.whole()} - rest.whole()) / b.whole());
  return Object(std::round((real(a) - real(rest)) / real(b)));
}

Object power(const Object& a, const Object& b) {
  if (b.number() < 0) require_divisor(a);
  if (!both_whole(a, b) || b.whole() < 0) {
    const double result = std::pow(real(a), real(b));
    if (!std::isfinite(result)) invalid("{} ** {} is no finite real number", a.text(), b.text());
    return Object(result);
  }
  // Beyond 64, a power either overflows or depends only on whether the exponent is odd.
  Object result(int64_t{1});
  for (int64_t i = std::min(b.whole(), 64 + b.whole() % 2); i > 0; --i) result = multiply(result, a);
  return result;
}

template <class Function>
Object bitwise(const Object& a, const Object& b) {
  const int64_t result = Function()(bits_of(a), bits_of(b));
  return a.is_bool() && b.is_bool() ? Object(result != 0) : Object(result);
}

bool contains(const Object& all, const Object& one) {
  if (all.is_string()) return all.string().find(one.string()) != std::string::npos;
  return std::ranges::find(all.list(), one) != all.list().end();
}

using Arg = const Object&;
constexpr auto kOperators = std::to_array<std::pair<std::string_view, Operator>>({
    {"+", add},
    {"-", subtract},
    {"*", multiply},
    {"/", divide},
    {"//", floor_divide},
    {"%", modulo},
    {"**", power},
    {"&", bitwise<std::bit_and<>>},
    {"|", bitwise<std::bit_or<>>},
    {"^", bitwise<std::bit_xor<>>},
    {"<<", [](Arg a, Arg b) { return narrowed(Wide{bits_of(a)} * (Wide{1} << shift_of(b))); }},
    {">>", [](Arg a, Arg b) { return narrowed(Wide{bits_of(a)} >> shift_of(b)); }},
    {"==", [](Arg a, Arg b) { return Object(a == b); }},
    {"!=", [](Arg a, Arg b) { return Object(a != b); }},
    {"<", [](Arg a, Arg b) { return Object(std::is_lt(order_of(a, b))); }},
    {"<=", [](Arg a, Arg b) { return Object(std::is_lteq(order_of(a, b))); }},
    {">", [](Arg a, Arg b) { return Object(std::is_gt(order_of(a, b))); }},
    {">=", [](Arg a, Arg b) { return Object(std::is_gteq(order_of(a, b))); }},
    {"in", [](Arg a, Arg b) { return Object(contains(b, a)); }},
    {"not in", [](Arg a, Arg b) { return Object(!contains(b, a)); }},
});

}  // namespace

void require_within_limit(long double work) {
  if (work > kMostWork) invalid("this is too large: the limit is {} elements or steps", kMostWork);
}

Object::Object(std::string text) : weight_(1 + int64_t(text.size())) {
  require_within_limit(weight_);
  value_ = std::make_shared<const std::string>(std::move(text));
}

Object::Object(List items) {
  for (const Object& item : items) weight_ += item.weight_;
  require_within_limit(weight_);
  value_ = std::make_shared<const List>(std::move(items));
}

Object Object::of(const Value& value) {
  return std::visit([](const auto& each) { return Object(each); }, value);
}

Object Object::unknown(List bounds) {
  Object object;
  object.value_ = Unknown{std::make_shared<const List>(std::move(bounds))};
  return object;
}

int64_t Object::whole() const {
  if (const auto* whole = std::get_if<int64_t>(&value_)) return *whole;
  const long double value = is_number() ? number() : NAN;
  if (value != std::trunc(value) || std::abs(value) > INT64_MAX) invalid("expected a whole number, not {}", text());
  return int64_t(value);
}

long double Object::number() const {
  if (const auto* whole = std::get_if<int64_t>(&value_)) return *whole;
  if (const auto* real = std::get_if<double>(&value_)) return *real;
  if (!is_bool()) invalid("expected a number, not {}", text());
  return std::get<bool>(value_) ? 1 : 0;
}

const std::string& Object::string() const {
  if (!is_string()) invalid("expected a string, not {}", text());
  return *std::get<Shared<std::string>>(value_);
}

const Object::List& Object::list() const {
  if (!is_list()) invalid("expected a list, not {}", text());
  return *std::get<Shared<List>>(value_);
}

bool Object::truth() const { return is_string() || is_list() ? weight_ > 1 : number() != 0; }

std::string Object::text() const {
  if (const auto* items = std::get_if<Shared<List>>(&value_)) return fmt::format("a list of {}", (*items)->size());
  if (const auto* text = std::get_if<Shared<std::string>>(&value_)) return fmt::format("'{}'", printable(**text));
  if (is_unknown()) return "an unknown value";
  if (is_bool()) return std::get<bool>(value_) ? "True" : "False";
  return is_whole() ? std::to_string(std::get<int64_t>(value_)) : text_of(std::get<double>(value_));
}

// NOLINTNEXTLINE(misc-no-recursion): the parser limits how deeply lists nest.
bool operator==(const Object& a, const Object& b) {
  if (a.is_string() && b.is_string()) return a.string() == b.string();
  if (!a.is_list() || !b.is_list()) return a.is_number() && b.is_number() && a.number() == b.number();
  bool equal = a.list().size() == b.list().size();
  for (size_t i = 0; equal && i < a.list().size(); ++i) equal = a.list()[i] == b.list()[i];
  return equal;
}

std::partial_ordering order_of(const Object& a, const Object& b) {
  if (a.is_string() && b.is_string()) return a.string() <=> b.string();
  if (!a.is_number() || !b.is_number()) invalid("cannot compare {} with {}", a.text(), b.text());
  return a.number() <=> b.number();
}

Operator operator_named(std::string_view name) {
  return std::ranges::find(kOperators, name, [](const auto& row) { return row.first; })->second;
}

Object element_of(const Object& list, const Object& index) {
  const auto size = int64_t(list.list().size());
  const int64_t place = bits_of(index);
  if (place < -size || place >= size) invalid("{} has no element {}", list.text(), place);
  return list.list()[place < 0 ? place + size : place];
}

}  // namespace hone::impl
