// An extent, stride or offset that may depend on a graph's named sizes.
//
// A Size is a polynomial with whole coefficients. Its variables are named sizes, and the quotients, minima and maxima
// that could not be simplified. So sizes that compare equal are equal for all values, but the reverse need not hold.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hone::impl {

// The upper end of a range that has none. No extent can be larger.
constexpr int64_t kOpenEnd = int64_t{1} << 48;

struct NamedSize {
  std::string name;
  int64_t least, most;
};

// A value for each named size of a graph, in their order.
using SizeValues = std::vector<int64_t>;

struct SizeReplacement;

// Arithmetic throws Status::invalid if a coefficient overflows or an expression grows unreasonably long.
class Size {
 public:
  Size(int64_t value = 0) : constant_(value) {}
  // `index` is its place in SizeValues.
  Size(const NamedSize& named, size_t index);

  std::optional<int64_t> fixed() const { return terms_ ? std::nullopt : std::optional(constant_); }
  // Bounds that hold for all values. They need not be reached, and they saturate.
  int64_t least() const;
  int64_t most() const;
  // The upper bound that it would have if each open range ended a few thousand above its lower end. It serves to
  // compare sizes that have no real upper bound.
  int64_t magnitude() const;
  // Whether an open end lets it grow beyond that.
  bool is_open() const { return most() > magnitude(); }
  // Whether it is one named size and no more.
  bool is_named() const;
  int64_t at(const SizeValues& values) const;
  // A number that divides every value, or 0 for the size 0.
  int64_t common_factor() const;
  // As parse_size_list() reads it: "768", "12*batch*tokens", "(height+1)/2", "min(tokens,512)".
  std::string text() const;

  // Solves the equation that this size is 0 for one of its variables. The solution is never a fixed number or a
  // difference of variables.
  std::optional<SizeReplacement> solved() const;
  Size replaced(const SizeReplacement& replacement) const;

  friend Size operator+(const Size& one, const Size& other);
  friend Size operator*(const Size& one, const Size& other);
  friend Size operator-(const Size& one, const Size& other) { return one + other * -1; }
  friend bool operator==(const Size& one, const Size& other);
  // It rounds down. A fixed divisor must be positive. Where any other is not, the result is 0 unless the division is
  // exact.
  friend Size operator/(const Size& dividend, const Size& divisor);
  friend Size smaller(const Size& one, const Size& other);
  friend Size larger(const Size& one, const Size& other);

 private:
  struct Variable;
  struct Term;
  using Terms = std::vector<Term>;
  friend struct SizeAlgebra;

  static Size of_variable(std::shared_ptr<const Variable> variable);
  bool holds(const Variable& wanted) const;

  int64_t constant_;
  std::shared_ptr<const Terms> terms_;  // Null if the size is fixed.
};

// The variable is a named size, a quotient, a minimum or a maximum.
struct SizeReplacement {
  Size variable, value;
};

Size smaller(const Size& one, const Size& other);
Size larger(const Size& one, const Size& other);

// "37", "1..512", or "1.." for an open end.
std::string size_text(int64_t least, int64_t most);
// The inverse. Nothing if the text has another form.
std::optional<std::pair<int64_t, int64_t>> to_range(std::string_view text);

using Shape = std::vector<Size>;

Size product(std::span<const Size> sizes);
// Those of a tensor without gaps whose last axis is the innermost.
Shape dense_strides(const Shape& shape);
bool is_fixed(const Shape& shape);
std::vector<int64_t> evaluate(const Shape& shape, const SizeValues& values);
// With commas between, as in "batch,3,224,224". It is empty for a scalar.
std::string shape_text(const Shape& shape);
// The inverse. The expressions have whole numbers, the `names`, + - * /, parentheses, min and max.
Shape parse_size_list(std::string_view text, std::span<const NamedSize> names);

}  // namespace hone::impl
