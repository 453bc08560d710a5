// The part of Python in which a specification states values, conditions and sizes. hone has its own parser for it.
//
//   Values          Integers of 64 bits, reals, strings, True, False, lists and tuples.
//   Names           Knobs, ProblemSize, and in a Generator the index i. In max(knob), len(knob), knob[0] and the like,
//                   a knob stands for the list of its values.
//   Operators       + - * / // % ** << >> & | ^ ~, comparisons and their chains, in, not in, and, or, not, `a if c else
//                   b` and `list[i]`.
//   Comprehensions  [2**i for i in range(6) if i != 1]
//   Functions       min max len list sum prod all any range abs pow gcd bool int float round floor ceil sqrt exp log
//                   log2 sin cos
//
// An expression can name only what its scope holds, and its length, depth and work are limited (docs/limits.md).
#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>

#include "tools/kernel_tuner/expression/object.h"

namespace hone::impl {

struct Scope {
  // A knob stands for its value at a point. Where only a list makes sense, as in max(knob), it stands for all of them.
  std::span<const Dimension> knobs = {};
  std::map<std::string, Object, std::less<>> constants = {};
  bool has_index = false;  // Whether there is an `i`, which each evaluation gives.
};

// Threads may share it. It does not depend on its scope once it is made.
class Expression {
 public:
  struct Frame;
  using Node = std::function<Object(Frame&)>;

  // Every error, here or in an evaluation, starts with `place`.
  Expression(std::string text, const Scope& scope, std::string place);

  // Only the knobs that it uses need be set.
  Object evaluate(const Point& point, int64_t index = 0) const;
  // As a condition, where some of the knobs are unset.
  Outlook foresee(const Point& point) const;
  // Fails unless the result is a whole number, and no less than `least`.
  int64_t count(const Point& point, int64_t least) const;

  const std::string& text() const { return text_; }
  const std::string& place() const { return place_; }
  // The knobs whose value it reads, and those whose whole list it reads.
  const std::set<size_t>& uses() const { return uses_; }
  const std::set<size_t>& lists() const { return lists_; }

 private:
  class Parser;

  std::string text_, place_;
  std::set<size_t> uses_, lists_;
  Node root_;
};

}  // namespace hone::impl
