#include "frontends/onnx/translate/rules.h"

#include <algorithm>

namespace hone::impl::translation {

Value Node::operator[](size_t input) const {
  if (!has(input)) invalid("input {} is missing", input);
  return *inputs[input];
}

Values Node::all() const {
  Values values{(*this)[0]};
  for (size_t input = 1; input < inputs.size(); ++input) {
    if (!has(input)) continue;
    if (values.size() != input) invalid("input {} is missing", values.size());
    values.push_back(*inputs[input]);
  }
  return values;
}

size_t Node::choice(std::string_view key, std::initializer_list<std::string_view> names) const {
  const auto text = get<std::string>(key, std::string(*names.begin()));
  const auto* found = std::ranges::find(names, text);
  if (found == names.end()) lacks("{}={}", key, printable(text));
  return found - names.begin();
}

Shape Node::sizes(std::string_view key, size_t input) const {
  if (!has(input)) {
    const Axes list = integers(key);
    return {list.begin(), list.end()};
  }
  if (!is_integer((*this)[input].type())) invalid("input {} must hold integers", input);
  Shape list;
  for (const Number& number : numbers(input)) list.push_back(number.size);
  return list;
}

Axes Node::fixed_sizes(std::string_view key, size_t input) const {
  Axes list;
  for (const Size& size : sizes(key, input)) list.push_back(fixed_size(size, fmt::format("each of its {}", key)));
  return list;
}

Number Node::only_number(size_t input) const {
  const Numbers list = numbers(input);
  if (list.size() != 1) invalid("input {} must have one element, and has {}", input, list.size());
  return list.front();
}

Size Node::only_size(size_t input) const {
  if (!is_integer((*this)[input].type())) invalid("input {} must be an integer", input);
  return only_number(input).size;
}

double Node::only_real(size_t input) const {
  const std::optional<double> number = only_number(input).fixed();
  if (!number) fail(Status::unsupported, "input {} must be the same for all sizes", input);
  return *number;
}

}  // namespace hone::impl::translation
