// What an operation's shape rule sees and says.
//
// A requirement on sizes is dropped if their bounds prove it, and throws if they refute it. Otherwise it becomes a
// condition, which Graph::require_valid() checks once the sizes have values.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.h"
#include "ops/graph/graph.h"

template <>
struct fmt::formatter<hone::impl::Size> : fmt::formatter<std::string> {
  auto format(const hone::impl::Size& size, fmt::format_context& context) const {
    return fmt::formatter<std::string>::format(size.text(), context);
  }
};

namespace hone::impl {

inline constexpr std::array kGraphTypes{Type::f64, Type::f32, Type::f16, Type::bf16,   Type::s64,
                                        Type::s32, Type::s8,  Type::u8,  Type::boolean};
constexpr int64_t kMostGraphElements = kOpenEnd;

class ShapeRule {
 public:
  explicit ShapeRule(std::vector<const TensorType*> inputs = {}) : inputs_(std::move(inputs)) {}

  size_t count() const { return inputs_.size(); }
  Type type(size_t input = 0) const { return inputs_[input]->type; }
  const Shape& shape(size_t input = 0) const { return inputs_[input]->shape; }
  size_t rank(size_t input = 0) const { return shape(input).size(); }

  // `names` says what the inputs are, as in "x, a filter and an optional bias".
  void require_inputs(size_t least, size_t most, std::string_view names) const;
  void require_one_input() const { require_inputs(1, 1, "x"); }
  // These two are about the inputs from `first` up to, and without, `end`.
  void require_one_type(size_t first = 0, size_t end = SIZE_MAX) const;
  void require_one_real_type(size_t end = SIZE_MAX) const;
  void require_rank(size_t input, size_t least, size_t most, std::string_view what) const;
  // An axis of the first input, counted from the start.
  size_t axis(int64_t given) const;
  static int64_t fixed(const Size& size, std::string_view what);

  // `slack` must not be negative. The message is only formatted if it is needed.
  template <class... Args>
  void require(const Size& slack, fmt::format_string<const Args&...> format, const Args&... args) {
    if (slack.least() < 0) add_condition(slack, fmt::format(format, args...));
  }
  // Returns the one that is fixed, or else the first. `what` names both, as in "the inner sizes".
  Size equal(const Size& one, const Size& other, std::string_view what);
  // As in NumPy, but only a size that is always 1 is repeated.
  Shape broadcast(const Shape& one, const Shape& other);
  void require_broadcasts_to(const Shape& shape, const Shape& target, std::string_view what);

  // Also checks what every tensor must satisfy.
  void add_output(Type type, Shape shape);

  std::vector<TensorType>& outputs() { return outputs_; }
  std::vector<SizeCondition>& conditions() { return conditions_; }

 private:
  void add_condition(const Size& slack, std::string message, bool is_equation = false);

  std::vector<const TensorType*> inputs_;
  std::vector<TensorType> outputs_;
  std::vector<SizeCondition> conditions_;
};

}  // namespace hone::impl
