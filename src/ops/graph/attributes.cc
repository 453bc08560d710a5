#include "ops/graph/attributes.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "ops/graph/shape_rule.h"

namespace hone::impl {

std::optional<double> to_extended_real(std::string_view text) {
  if (text == "inf" || text == "+inf") return HUGE_VAL;
  if (text == "-inf") return -HUGE_VAL;
  if (text == "nan") return std::nan("");
  return to_real(text);
}

void Attributes::finish(std::string_view keyword) const {
  if (reader_) reader_->finish(keyword);
}

void Attributes::write(std::string_view key, std::string_view value) {
  text_ += fmt::format(" {}={}", key, as_word(value));
}

void Attributes::read(const Word& word, int64_t& value) {
  const std::optional<int64_t> number = to_integer(word.value);
  if (!number) word.refuse("expected a whole number");
  value = *number;
}

void Attributes::read(const Word& word, double& value) {
  const std::optional<double> number = to_extended_real(word.value);
  if (!number) word.refuse("expected a number");
  value = *number;
}

void Attributes::read(const Word& word, Type& value) {
  std::array<std::string_view, kGraphTypes.size()> names;
  std::ranges::transform(kGraphTypes, names.begin(), [](Type type) { return name(type); });
  value = kGraphTypes.at(word.choice(names));
}

void Attributes::read(const Word& word, std::vector<int64_t>& values) {
  values.clear();
  for (const std::string& text : word.value.find('x') == std::string::npos ? word.list() : split(word.value, 'x')) {
    const std::optional<int64_t> number = to_integer(trimmed(text));
    if (!number) word.refuse("expected whole numbers with commas between them");
    values.push_back(*number);
  }
}

void Attributes::read(const Word& word, std::vector<double>& values) {
  values.clear();
  for (const std::string& text : word.value.find('x') == std::string::npos ? word.list() : split(word.value, 'x')) {
    const std::optional<double> number = to_real(trimmed(text));
    if (!number) word.refuse("expected finite numbers with commas between them");
    values.push_back(*number);
  }
}

void Attributes::read(const Word& word, Size& value) const {
  Shape list;
  read(word, list);
  if (list.size() != 1) word.refuse("expected one size");
  value = list[0];
}

void Attributes::read(const Word& word, Shape& values) const {
  try {
    values = parse_size_list(word.value, sizes_);
  } catch (const Error& error) {
    word.refuse(error.what());
  }
}

std::string Attributes::text_of(double value) { return std::isnan(value) ? "nan" : fmt::format("{}", value); }

}  // namespace hone::impl
