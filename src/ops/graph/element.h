// The numbers with which the references of a graph's operations compute. Each says how far a correct kernel may be
// from it, so an operation's tolerance follows from the steps of its definition.
//
// Worst cases alone would grow by the root of the fan-in in every layer, until any result of a deep network passed. So
// an element also carries the error that is typical if roundings are independent, and a multiple of that caps the
// other.
//
// After an overflow, a cancellation or a jump of a function such as floor, a tolerance can be too wide to say anything.
// So the check of a graph also counts the elements that it could decide.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>

#include "graph/types.h"

namespace hone::impl {

struct Element {
  double value = 0;
  double error = 0;  // If it is infinite, any result is right, NaN too. Otherwise NaN and infinity have none.
  // An exact integer may have one too: what it loses if a fused kernel makes reals of its parts, and then adds those.
  double typical = 0;
  int64_t whole = 0;  // The exact value of an integer or a boolean.

  static Element integer(int64_t number) { return {.value = double(number), .whole = number}; }
  static Element undecided(double likely) { return {.value = likely, .error = HUGE_VAL, .typical = HUGE_VAL}; }

  bool is_undecided() const { return error == HUGE_VAL; }
  bool is_finite() const { return std::isfinite(value) && !is_undecided(); }
  bool may_be_zero() const { return std::abs(value) <= error; }
  // With a further error, which is independent of those that it has.
  Element widened(double more) const;
};

Element load_element(Type type, const void* data, int64_t index);
// The low bits of a number, as an integer type holds them.
Element wrapped(Type type, uint64_t bits);

// A function's value, and as its error the furthest that it moves at the ends of the operands' errors.
Element propagated(const std::function<double(double)>& function, const Element& x);
Element propagated(const std::function<double(double, double)>& function, const Element& x, const Element& y);
// These keep NaN.
Element greatest(const Element& x, const Element& y);
Element least(const Element& x, const Element& y);

// The steps of a computation in one floating-point type. Only rounded() changes a value: the others add to its error.
class Arithmetic {
 public:
  explicit Arithmetic(Type type);
  // That in which kernels compute on this type.
  static Arithmetic inside(Type type) { return Arithmetic(type == Type::f64 ? Type::f64 : Type::f32); }

  double unit() const { return unit_; }  // Of rounding.
  double highest() const { return info(type_).highest; }
  double smallest() const { return smallest_; }  // A smaller number may become 0.

  // Adds that many units of rounding. A number that may overflow is undecided, as a fused kernel might not store it.
  Element inexact(const Element& x, double units = 1) const;
  // As a tensor of the type holds it. An exact number that fits stays exact.
  Element rounded(Element x) const;

  Element add(const Element& x, const Element& y) const { return inexact(propagated(std::plus<>(), x, y)); }
  Element sub(const Element& x, const Element& y) const { return inexact(propagated(std::minus<>(), x, y)); }
  Element mul(const Element& x, const Element& y) const { return inexact(propagated(std::multiplies<>(), x, y)); }
  Element div(const Element& x, const Element& y) const;
  Element sqrt(const Element& x) const;
  Element exp(const Element& x) const;
  // For the result of a function that kernels approximate. It is allowed the error of a result of the size `scale` too.
  Element approximate(const Element& x, double scale = 0) const;

 private:
  Type type_;
  double unit_, smallest_;
};

// A sum of products, taken in any order.
class ProductSum {
 public:
  void add(const Element& x, const Element& y = {.value = 1}) {
    const double term = x.value * y.value;
    value_ += term;
    if (!std::isfinite(term + x.error + y.error)) return note_extreme(x, y);
    const double from_x = x.typical * y.value, from_y = y.typical * x.value;
    count_ += 1, finite_ += term, absolute_ += std::abs(term), squares_ += term * term;
    error_ += x.error * std::abs(y.value) + y.error * (std::abs(x.value) + x.error);
    variance_ += from_x * from_x + from_y * from_y + (x.typical * y.typical) * (x.typical * y.typical);
  }

  // The size that its rounding errors follow.
  double magnitude() const { return std::sqrt(squares_) + std::abs(finite_); }
  // With the error that docs/numerics.md allows a sum of this type, whose magnitude is at least `least_magnitude`.
  Element total(Type type, double least_magnitude = 0) const;
  // The same, rounded, for a product into whose 16-bit weights the partitioner may have folded a factor.
  Element stored_total(Type type, double least_magnitude = 0) const;

 private:
  void note_extreme(const Element& x, const Element& y);

  double value_ = 0, count_ = 0, finite_ = 0, absolute_ = 0, squares_ = 0, error_ = 0, variance_ = 0;
  bool is_undecided_ = false;
};

}  // namespace hone::impl
