// Lists of sizes, and their text.
#include <algorithm>
#include <cctype>

#include "base/fail.h"
#include "base/words.h"
#include "graph/size.h"

namespace hone::impl {
namespace {

// NOLINTBEGIN(misc-no-recursion): at most kDeepest levels.
class SizeListParser {
 public:
  SizeListParser(std::string_view text, std::span<const NamedSize> names) : rest_(text), names_(names) {}

  Shape list() {
    Shape shape;
    if (trimmed(rest_).empty()) return shape;
    do shape.push_back(sum());
    while (take(','));
    if (!rest_.empty()) invalid("expected a comma before '{}'", printable(rest_));
    return shape;
  }

 private:
  static constexpr int kDeepest = 64;

  bool take(char symbol) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char symbol) {
    if (!take(symbol)) invalid("expected '{}' {}", symbol, place());
  }

  std::string place() const { return rest_.empty() ? "at the end" : fmt::format("before '{}'", printable(rest_)); }

  Size sum() {
    if (++depth_ > kDeepest) invalid("parentheses lie more than {} deep", kDeepest);
    Size total = take('-') ? term() * -1 : term();
    for (bool adds = false; (adds = take('+')) || take('-');) total = adds ? total + term() : total - term();
    --depth_;
    return total;
  }

  Size term() {
    Size total = factor();
    for (bool multiplies = false; (multiplies = take('*')) || take('/');)
      total = multiplies ? total * factor() : total / factor();
    return total;
  }

  Size factor() {
    if (take('(')) {
      Size inner = sum();
      expect(')');
      return inner;
    }
    const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, in_word));
    if (word.empty()) invalid("expected a size {}", place());
    rest_.remove_prefix(word.size());
    if (const std::optional<int64_t> number = to_integer(word)) return *number;
    if (std::isdigit(static_cast<unsigned char>(word[0])) != 0)
      invalid("'{}' is no whole number; sizes have commas between them, as in 1,3,224,224", printable(word));
    if ((word == "min" || word == "max") && take('(')) {
      const Size first = sum();
      expect(',');
      const Size second = sum();
      expect(')');
      return word == "min" ? smaller(first, second) : larger(first, second);
    }
    const auto named = std::ranges::find(names_, word, &NamedSize::name);
    if (named == names_.end()) invalid("the graph has no size named '{}'", printable(word));
    return {*named, size_t(named - names_.begin())};
  }

  std::string_view rest_;
  std::span<const NamedSize> names_;
  int depth_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::string size_text(int64_t least, int64_t most) {
  if (least == most) return std::to_string(most);
  return most == kOpenEnd ? fmt::format("{}..", least) : fmt::format("{}..{}", least, most);
}

std::optional<std::pair<int64_t, int64_t>> to_range(std::string_view text) {
  const size_t dots = text.find("..");
  const std::optional<int64_t> least = to_integer(text.substr(0, dots));
  const std::optional<int64_t> most = dots == std::string_view::npos ? least
                                      : dots + 2 == text.size()      ? kOpenEnd
                                                                     : to_integer(text.substr(dots + 2));
  return least && most ? std::optional(std::pair(*least, *most)) : std::nullopt;
}

Size product(std::span<const Size> sizes) {
  Size total = 1;
  for (const Size& size : sizes) total = total * size;
  return total;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

bool is_fixed(const Shape& shape) {
  return std::ranges::all_of(shape, [](const Size& size) { return size.fixed().has_value(); });
}

std::vector<int64_t> evaluate(const Shape& shape, const SizeValues& values) {
  std::vector<int64_t> numbers;
  numbers.reserve(shape.size());
  for (const Size& size : shape) numbers.push_back(size.at(values));
  return numbers;
}

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const Size& size : shape) text += (text.empty() ? "" : ",") + size.text();
  return text;
}

Shape parse_size_list(std::string_view text, std::span<const NamedSize> names) {
  return SizeListParser(text, names).list();
}

}  // namespace hone::impl
