#include "ops/graph/element.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cstring>

namespace hone::impl {
namespace {

// The errors of up to the square of this many terms may all have one sign, as those of a broadcast value do.
constexpr double kErrorOverTypical = 16;
// The units of rounding by which a kernel's exp, log, tanh and the like may be off.
constexpr double kApproximationUnits = 32;

Element capped(double value, double error, double typical) {
  if (!(error < HUGE_VAL)) return Element::undecided(value);
  if (!std::isfinite(value)) return {.value = value};
  // The squares of tiny errors vanish.
  if (!(typical > 0)) typical = error;
  return {.value = value, .error = std::min(error, kErrorOverTypical * typical), .typical = std::min(typical, error)};
}

// Infinite unless both are finite or both are the same.
double moved(double from, double to) {
  if (from == to || (std::isnan(from) && std::isnan(to))) return 0;
  return std::isfinite(from) && std::isfinite(to) ? std::abs(to - from) : HUGE_VAL;
}

double typical_share(const Element& x) { return x.error > 0 ? x.typical / x.error : 0; }

// They lie outside the error, even if it is too small to change a double.
std::array<double, 2> error_ends(const Element& x) {
  if (x.error == 0) return {x.value, x.value};
  const double reach = std::max(x.error, std::abs(x.value) * DBL_EPSILON);
  return {x.value - reach, x.value + reach};
}

}  // namespace

Element Element::widened(double more) const {
  if (!is_finite() || more == 0) return *this;
  // Even one rounding is typically well below its bound.
  return capped(value, error + more, std::hypot(typical, more / 4));
}

Element load_element(Type type, const void* data, int64_t index) {
  if (type == Type::s64) {
    int64_t whole = 0;
    std::memcpy(&whole, static_cast<const std::byte*>(data) + index * sizeof(whole), sizeof(whole));
    return Element::integer(whole);
  }
  const double value = load_part(type, data, index);
  return is_integer(type) ? Element::integer(int64_t(value)) : Element{.value = value};
}

Element wrapped(Type type, uint64_t bits) {
  if (type == Type::s32) return Element::integer(int32_t(bits));
  if (type == Type::s8) return Element::integer(int8_t(bits));
  if (type == Type::u8) return Element::integer(uint8_t(bits));
  return Element::integer(type == Type::boolean ? int64_t(bits != 0) : int64_t(bits));
}

Element propagated(const std::function<double(double)>& function, const Element& x) {
  const double value = function(x.value);
  if (x.error == 0) return {.value = value};
  if (x.is_undecided()) return Element::undecided(value);
  const auto [low, high] = error_ends(x);
  const double error = std::max(moved(value, function(low)), moved(value, function(high)));
  return capped(value, error, error * typical_share(x));
}

Element propagated(const std::function<double(double, double)>& function, const Element& x, const Element& y) {
  if (y.error == 0) return propagated([&](double p) { return function(p, y.value); }, x);
  if (x.error == 0) return propagated([&](double q) { return function(x.value, q); }, y);
  const double value = function(x.value, y.value);
  if (x.is_undecided() || y.is_undecided()) return Element::undecided(value);
  double error = 0, by_x = 0, by_y = 0;
  for (const double q : error_ends(y)) by_y = std::max(by_y, moved(value, function(x.value, q)));
  for (const double p : error_ends(x)) {
    by_x = std::max(by_x, moved(value, function(p, y.value)));
    for (const double q : error_ends(y)) error = std::max(error, moved(value, function(p, q)));
  }
  error = std::max({error, by_x, by_y});
  const double together = std::max(error - by_x - by_y, 0.0) * std::max(typical_share(x), typical_share(y));
  return capped(value, error, std::hypot(by_x * typical_share(x), by_y * typical_share(y)) + together);
}

Element greatest(const Element& x, const Element& y) {
  return propagated([](double p, double q) { return std::isnan(p) || p > q ? p : q; }, x, y);
}

Element least(const Element& x, const Element& y) {
  return propagated([](double p, double q) { return std::isnan(p) || p < q ? p : q; }, x, y);
}

Arithmetic::Arithmetic(Type type)
    : type_(type),
      unit_(std::ldexp(1.0, -info(type).precision)),
      smallest_(type == Type::f64   ? DBL_MIN
                : type == Type::f16 ? 0x1p-24
                                    : FLT_MIN) {}

Element Arithmetic::inexact(const Element& x, double units) const {
  if (!x.is_finite()) return x;
  const double size = std::abs(x.value) + x.error;
  return size * (1 + units * unit_) > highest() ? Element::undecided(x.value)
                                                : x.widened(units * unit_ * size + smallest_);
}

Element Arithmetic::rounded(Element x) const {
  std::array<std::byte, sizeof(double)> bytes{};
  store_part(type_, bytes.data(), 0, x.value);
  const double stored = load_part(type_, bytes.data(), 0);
  const bool is_exact = x.error == 0 && stored == x.value && (stored == 0 || std::abs(stored) >= smallest_);
  if (!is_exact) x = inexact(x).widened(std::abs(stored - x.value));
  x.value = stored;
  return x;
}

Element Arithmetic::div(const Element& x, const Element& y) const {
  // The sign of a zero is not promised, and it would decide that of the infinity.
  if (y.may_be_zero()) return Element::undecided(x.value / y.value);
  // A kernel may multiply by the reciprocal, which may be subnormal.
  if (std::isfinite(y.value) && std::abs(y.value) > highest() / 8) return Element::undecided(x.value / y.value);
  return inexact(propagated(std::divides<>(), x, y), 4);
}

Element Arithmetic::sqrt(const Element& x) const {
  return inexact(propagated([](double p) { return std::sqrt(p); }, x), 4);
}

Element Arithmetic::exp(const Element& x) const {
  const Element power = propagated([](double p) { return std::exp(p); }, inexact(x, 2));
  if (power.value == HUGE_VAL && std::isfinite(x.value)) return Element::undecided(power.value);
  // Kernels give 0 a little before the result is subnormal.
  return approximate(power).widened(4 * smallest_);
}

Element Arithmetic::approximate(const Element& x, double scale) const {
  return inexact(x, kApproximationUnits).widened(kApproximationUnits * unit_ * scale);
}

void ProductSum::note_extreme(const Element& x, const Element& y) {
  const bool overflows = x.is_finite() && y.is_finite();
  // A kernel may skip a term whose weight is 0, as attention does, and the sign of a factor near 0 is open.
  is_undecided_ =
      is_undecided_ || x.is_undecided() || y.is_undecided() || overflows || x.may_be_zero() || y.may_be_zero();
}

Element ProductSum::total(Type type, double least_magnitude) const {
  const Arithmetic inside = Arithmetic::inside(type);
  if (is_undecided_ || absolute_ + error_ > inside.highest()) return Element::undecided(value_);
  const double relative = (type == Type::f64 ? 1e-13 : kF32Error) * std::max(1.0, std::sqrt(count_ / 1e4));
  const double size = std::max({magnitude(), least_magnitude, absolute_ / std::sqrt(count_ + 1)});
  return capped(value_, error_, std::sqrt(variance_))
      .widened(size > 0 ? relative * size + count_ * inside.smallest() : 0);
}

Element ProductSum::stored_total(Type type, double least_magnitude) const {
  const Arithmetic stored(type);
  // The independent roundings of many weights add up to about one unit of the root of the sum of squares.
  const double folding = stored.unit() * std::min(absolute_, 3 * std::sqrt(squares_));
  return stored.rounded(total(type, least_magnitude).widened(folding));
}

}  // namespace hone::impl
