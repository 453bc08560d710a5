#include "ops/graph/shape_rule.h"

#include <algorithm>
#include <utility>

namespace hone::impl {

void ShapeRule::require_inputs(size_t least, size_t most, std::string_view names) const {
  if (count() >= least && count() <= most) return;
  const std::string number = least == most      ? fmt::format("{} input{}", least, least == 1 ? "" : "s")
                             : most == SIZE_MAX ? fmt::format("{} or more inputs", least)
                                                : fmt::format("{} to {} inputs", least, most);
  invalid("it takes {}{}, not {}", number, names.empty() ? "" : fmt::format(" ({})", names), count());
}

void ShapeRule::require_one_type(size_t first, size_t end) const {
  for (size_t input = first + 1; input < std::min(end, count()); ++input) {
    if (type(input) != type(first))
      invalid("the types {} and {} differ, so one input needs a cast", name(type(first)), name(type(input)));
  }
}

void ShapeRule::require_one_real_type(size_t end) const {
  if (is_integer(type())) invalid("it takes floating-point numbers, not {}", name(type()));
  require_one_type(0, end);
}

void ShapeRule::require_rank(size_t input, size_t least, size_t most, std::string_view what) const {
  if (rank(input) >= least && rank(input) <= most) return;
  invalid("{} must have {}{} ax{}s, not {}", what, least, least == most ? "" : fmt::format(" to {}", most),
          most == 1 ? 'i' : 'e', rank(input));
}

size_t ShapeRule::axis(int64_t given) const {
  const auto axes = int64_t(rank());
  if (axes == 0) invalid("a scalar has no axis {}", given);
  if (given < -axes || given >= axes) invalid("there is no axis {}: expected {} to {}", given, -axes, axes - 1);
  return axis_index(given, rank());
}

int64_t ShapeRule::fixed(const Size& size, std::string_view what) {
  if (!size.fixed()) invalid("{} must be a fixed number, not {}", what, size);
  return *size.fixed();
}

void ShapeRule::add_condition(const Size& slack, std::string message, bool is_equation) {
  if (slack.most() < 0) invalid("{}", message);
  conditions_.push_back({slack, std::move(message), is_equation});
}

Size ShapeRule::equal(const Size& one, const Size& other, std::string_view what) {
  if (one == other) return one;
  for (const Size& slack : {one - other, other - one}) {
    if (slack.least() < 0) add_condition(slack, fmt::format("{} differ: {} and {}", what, one, other), true);
  }
  return other.fixed() ? other : one;
}

Shape ShapeRule::broadcast(const Shape& one, const Shape& other) {
  Shape result(std::max(one.size(), other.size()), 1);
  std::ranges::copy(one, result.end() - std::ssize(one));
  for (size_t axis = 0; axis < other.size(); ++axis) {
    Size& size = result[result.size() - other.size() + axis];
    if (other[axis] != 1) size = size == 1 ? other[axis] : equal(size, other[axis], "sizes that do not broadcast");
  }
  return result;
}

void ShapeRule::require_broadcasts_to(const Shape& shape, const Shape& target, std::string_view what) {
  if (shape.size() > target.size()) invalid("{} has too many axes to broadcast to [{}]", what, shape_text(target));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Size& size = target[target.size() - shape.size() + axis];
    if (shape[axis] == 1 || shape[axis] == size) continue;
    equal(shape[axis], size, fmt::format("{} does not broadcast to [{}], as sizes", what, shape_text(target)));
  }
}

void ShapeRule::add_output(Type type, Shape shape) {
  if (std::ranges::find(kGraphTypes, type) == kGraphTypes.end()) invalid("a graph has no tensors of {}", name(type));
  if (shape.size() > kMostAxes) invalid("a tensor has at most {} axes, not {}", kMostAxes, shape.size());
  // A size of 0 counts as 1, as the other sizes of an empty tensor still make its strides.
  double elements = 1;
  bool is_open = false;
  for (const Size& size : shape) {
    require(size, "the size {} is negative", size);
    is_open = is_open || size.is_open();
    elements *= double(std::max<int64_t>(size.is_open() ? size.least() : size.most(), 1));
  }
  if (elements > double(kMostGraphElements)) invalid("the shape [{}] has over 2^48 elements", shape_text(shape));
  if (is_open) require(kMostGraphElements - product(shape), "the shape [{}] has over 2^48 elements", shape_text(shape));
  outputs_.push_back({type, std::move(shape)});
}

}  // namespace hone::impl
