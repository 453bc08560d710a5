#include "tools/kernel_tuner/expression/bounds.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace hone::impl {
namespace {

bool is_one_of(Operator apply, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, apply, operator_named) != names.end();
}

// Empty if it has none.
std::span<const Object> bounds_of(const Object& object) {
  return object.is_unknown() ? object.bounds() : std::span(&object, object.is_number() ? 1 : 0);
}

}  // namespace

Object unknown_among(std::span<const Object> objects) {
  const auto is_finite = [](const Object& each) { return each.is_number() && std::isfinite(each.number()); };
  if (objects.empty() || !std::ranges::all_of(objects, is_finite)) return Object::unknown();
  const auto [least, most] = std::ranges::minmax_element(objects, {}, &Object::number);
  return Object::unknown({*least, *most});
}

Object unknown_truth() { return Object::unknown({Object(false), Object(true)}); }

bool is_truth_value(const Object& object) {
  const std::span<const Object> bounds = bounds_of(object);
  return !bounds.empty() && std::ranges::all_of(bounds, &Object::is_bool);
}

Object applied(Operator apply, const Object& a, const Object& b) {
  if (!a.is_unknown() && !b.is_unknown()) return apply(a, b);
  const std::span<const Object> left = bounds_of(a), right = bounds_of(b);
  const bool orders = is_one_of(apply, {"<", "<=", ">", ">="}), equates = is_one_of(apply, {"==", "!="});
  if (left.empty() || right.empty())
    return orders || equates || is_one_of(apply, {"in", "not in"}) ? unknown_truth() : Object::unknown();
  if (equates) {
    const bool apart = left.back().number() < right.front().number() || right.back().number() < left.front().number();
    return apart ? apply(left.front(), right.front()) : unknown_truth();
  }
  const bool keeps_sign = right.front().number() > 0 || right.back().number() < 0;
  if (!orders && !is_one_of(apply, {"+", "-", "*"}) && !(keeps_sign && is_one_of(apply, {"/", "//"})))
    return Object::unknown();
  // These operators are monotonic in each operand, rounding included, so their extremes lie at the corners.
  const std::array corners{apply(left.front(), right.front()), apply(left.front(), right.back()),
                           apply(left.back(), right.front()), apply(left.back(), right.back())};
  return orders && std::ranges::count(corners, corners.front()) == 4 ? corners.front() : unknown_among(corners);
}

}  // namespace hone::impl
