// The values of expressions, and Python's operators on them. A fault is a Status::invalid.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tune/search/space.h"

namespace hone::impl {

// No object is heavier than this, and no evaluation takes more steps.
constexpr int64_t kMostWork = 1'000'000;

// A truth value, a whole number of 64 bits, a real, a string, or a list, which also stands for tuples and ranges.
// What depends on a knob that is not set is unknown.
class Object {
 public:
  using List = std::vector<Object>;

  Object() = default;
  explicit Object(bool truth) : value_(truth) {}
  explicit Object(int64_t whole) : value_(whole) {}
  explicit Object(double real) : value_(real) {}
  explicit Object(std::string text);
  explicit Object(List items);
  static Object of(const Value& value);
  // The bounds are the least and the greatest number that it can be, or none.
  static Object unknown(List bounds = {});

  bool is_bool() const { return std::holds_alternative<bool>(value_); }
  bool is_whole() const { return is_bool() || std::holds_alternative<int64_t>(value_); }
  bool is_number() const { return is_whole() || std::holds_alternative<double>(value_); }
  bool is_string() const { return std::holds_alternative<Shared<std::string>>(value_); }
  bool is_list() const { return std::holds_alternative<Shared<List>>(value_); }
  bool is_unknown() const { return std::holds_alternative<Unknown>(value_); }

  // Each fails if the object is of another kind. A real with no fraction passes for a whole number.
  int64_t whole() const;
  long double number() const;
  const std::string& string() const;
  const List& list() const;
  std::span<const Object> bounds() const { return *std::get<Unknown>(value_).bounds; }

  // Fails if it is unknown.
  bool truth() const;
  // All the elements and characters within it, and so the most work that it can cause.
  int64_t weight() const { return weight_; }
  // For messages.
  std::string text() const;

 private:
  template <class T>
  using Shared = std::shared_ptr<const T>;
  struct Unknown {
    Shared<List> bounds;
  };

  std::variant<bool, int64_t, double, Shared<std::string>, Shared<List>, Unknown> value_;
  int64_t weight_ = 1;
};

// Fails if that much work or weight is beyond the limit.
void require_within_limit(long double work);

bool operator==(const Object& a, const Object& b);
std::partial_ordering order_of(const Object& a, const Object& b);

using Operator = Object (*)(const Object&, const Object&);
// Of a binary operator such as "//" or "not in".
Operator operator_named(std::string_view name);
Object element_of(const Object& list, const Object& index);

}  // namespace hone::impl
