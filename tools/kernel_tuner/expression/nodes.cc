#include "tools/kernel_tuner/expression/nodes.h"

#include <algorithm>

#include "base/fail.h"
#include "tools/kernel_tuner/expression/bounds.h"

// NOLINTBEGIN(misc-no-recursion): the parser limits the depth.
namespace hone::impl {

Object Expression::Frame::get(const Node& node) {
  Object value = residue != nullptr ? foresee(node) : node(*this);
  if ((work += value.weight()) > kMostWork) require_within_limit(work);
  return value;
}

// An operation throws if it needs an unknown value, or if it meets a fault that a complete point might escape. In both
// cases the result is unknown, and may depend on every knob that is set.
Object Expression::Frame::foresee(const Node& node) {
  const size_t start = mark(), outer_variables = variables.size();
  *residue += '(';
  Object value = Object::unknown();
  try {
    value = node(*this);
  } catch (const Error&) {
    variables.resize(outer_variables);
    *residue += fmt::format("!{}", fmt::join(point, ","));
  }
  settle(start + 1, value);
  if (value.is_unknown()) doubt(value);
  *residue += ')';
  return value;
}

void Expression::Frame::doubt(const Object& value) const {
  if (!value.is_number() && (!value.is_unknown() || value.bounds().empty())) *residue += '?';
}

void Expression::Frame::settle(size_t mark, const Object& value) const {
  if (residue != nullptr && value.is_number() && residue->find('?', mark) == std::string::npos)
    residue->erase(mark).append(value.text());
}

namespace nodes {
namespace {

using Frame = Expression::Frame;

Object list_or_unknown(Object::List items) {
  return std::ranges::any_of(items, &Object::is_unknown) ? Object::unknown() : Object(std::move(items));
}

void comprehend(const Node& element, std::span<const Clause> clauses, Frame& frame, Object::List& items) {
  if (clauses.empty()) return items.push_back(frame.get(element));
  const Object head = frame.get(clauses.front().node);
  if (!clauses.front().is_loop) return head.truth() ? comprehend(element, clauses.subspan(1), frame, items) : void();
  for (const Object& value : head.list()) {
    frame.variables.push_back(value);
    comprehend(element, clauses.subspan(1), frame, items);
    frame.variables.pop_back();
  }
}

}  // namespace

Node constant(const Object& value) {
  return [value](Frame&) { return value; };
}

Node knob(size_t dimension, const Object& values) {
  return [dimension, values, unknown = unknown_among(values.list())](Frame& frame) {
    const uint32_t place = frame.point[dimension];
    if (place == kUnset) return unknown;
    if (frame.residue != nullptr) *frame.residue += fmt::format("#{}", place);
    return values.list()[place];
  };
}

Node from_the_left(Node first, Chain rest) {
  if (rest.empty()) return first;
  return [first = std::move(first), rest = std::move(rest)](Frame& frame) {
    const size_t start = frame.mark();
    Object value = frame.get(first);
    for (const auto& [apply, next] : rest) {
      value = applied(apply, value, frame.get(next));
      frame.work += value.weight() - 1;
      frame.settle(start, value);
    }
    return value;
  };
}

Node comparison(Node first, Chain links) {
  if (links.empty()) return first;
  return [first = std::move(first), links = std::move(links)](Frame& frame) {
    Object left = frame.get(first), result(true);
    for (const auto& [compare, next] : links) {
      Object right = frame.get(next);
      const Object link = applied(compare, left, right);
      if (!link.is_unknown() && !link.truth()) return Object(false);
      if (link.is_unknown()) result = unknown_truth(), frame.doubt(left), frame.doubt(right);
      left = std::move(right);
    }
    return result;
  };
}

Node logical(std::vector<Node> operands, bool decisive) {
  if (operands.size() == 1) return std::move(operands.front());
  return [operands = std::move(operands), decisive](Frame& frame) {
    Object value;
    bool is_open = false, only_truth_values = true;  // Of those operands that may be the result.
    for (const Node& operand : operands) {
      value = frame.get(operand);
      if (!value.is_unknown() && value.truth() == decisive) break;
      is_open = is_open || value.is_unknown();
      only_truth_values = only_truth_values && (!value.is_unknown() || is_truth_value(value));
    }
    if (!is_open) return value;
    if (!only_truth_values || !is_truth_value(value)) return Object::unknown();
    return !value.is_unknown() && value.truth() == decisive ? value : unknown_truth();
  };
}

Node negation(Node operand) {
  return [operand = std::move(operand)](Frame& frame) {
    const Object value = frame.get(operand);
    return value.is_unknown() ? unknown_truth() : Object(!value.truth());
  };
}

Node conditional(Node chosen, Node test, Node other) {
  return [chosen = std::move(chosen), test = std::move(test), other = std::move(other)](Frame& frame) {
    const Object verdict = frame.get(test);
    if (!verdict.is_unknown()) return frame.get(verdict.truth() ? chosen : other);
    frame.get(chosen), frame.get(other);  // Both remain to be evaluated.
    return Object::unknown();
  };
}

Node list_of(std::vector<Node> items) {
  return [items = std::move(items)](Frame& frame) {
    Object::List values;
    for (const Node& item : items) values.push_back(frame.get(item));
    return list_or_unknown(std::move(values));
  };
}

Node call(const Builtin& builtin, std::vector<Node> arguments) {
  return [&builtin, all = list_of(std::move(arguments))](Frame& frame) {
    const Object values = all(frame);
    return values.is_unknown() ? values : builtin.call(values.list());
  };
}

Node comprehension(Node element, std::vector<Clause> clauses) {
  return [element = std::move(element), clauses = std::move(clauses)](Frame& frame) {
    Object::List items;
    comprehend(element, clauses, frame, items);
    return list_or_unknown(std::move(items));
  };
}

}  // namespace nodes
}  // namespace hone::impl
// NOLINTEND(misc-no-recursion)
