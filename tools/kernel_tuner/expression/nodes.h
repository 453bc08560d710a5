// The functions into which an expression is parsed. They also run on a point that leaves some knobs unset. What depends
// on those is then unknown, and the frame notes what remains to be evaluated.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tools/kernel_tuner/expression/expression.h"
#include "tools/kernel_tuner/expression/functions.h"

namespace hone::impl {

struct Expression::Frame {
  const Point& point;
  int64_t index;
  std::string* residue = nullptr;      // As an Outlook's. Null unless some knobs may be unset.
  std::vector<Object> variables = {};  // Of the comprehensions under way, outermost first.
  int64_t work = 0;

  // Evaluates an operand, and adds the weight of its value to `work`.
  Object get(const Node& node);
  size_t mark() const { return residue != nullptr ? residue->size() : 0; }
  // Keeps a value in the residue unless it is known to be a number, as it may yet cause a fault such as 1 / 0.
  void doubt(const Object& value) const;
  // If the value is a number, it replaces what was noted since the mark, as nothing else of that matters any more.
  void settle(size_t mark, const Object& value) const;

 private:
  Object foresee(const Node& node);
};

namespace nodes {

using Node = Expression::Node;
// Operands in a row are kept in a row, so that a long sum makes no deep tree.
using Chain = std::vector<std::pair<Operator, Node>>;

// A `for` or an `if` of a comprehension.
struct Clause {
  bool is_loop;
  Node node;
};

Node constant(const Object& value);
// `values` is the list of all that it can have.
Node knob(size_t dimension, const Object& values);
Node from_the_left(Node first, Chain rest);
// a < b < c holds if each of its links does.
Node comparison(Node first, Chain links);
// The result is the first operand whose truth is `decisive`, or else the last.
Node logical(std::vector<Node> operands, bool decisive);
Node negation(Node operand);
Node conditional(Node chosen, Node test, Node other);
Node list_of(std::vector<Node> items);
Node call(const Builtin& builtin, std::vector<Node> arguments);
Node comprehension(Node element, std::vector<Clause> clauses);

}  // namespace nodes
}  // namespace hone::impl
