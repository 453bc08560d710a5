// The `key=value` words of which problems and options are made.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hone::impl {

using Names = std::span<const std::string_view>;

struct Word {
  std::string key;
  std::string value;

  // Each of these throws an error that shows the word and what was expected.
  [[noreturn]] void refuse(std::string_view expected) const;
  int64_t integer(int64_t least, int64_t most) const;
  double real() const;
  bool flag() const;
  size_t choice(Names names) const;
  std::vector<std::string> list() const;
};

// Splits at blanks, up to a `#`. Double quotes keep blanks and `#` in a word; inside them \" and \\ are escapes.
std::vector<std::string> split_words(std::string_view text);
Word to_word(std::string_view text);
// `value` as split_words() reads it back.
std::string as_word(std::string_view value);

std::vector<std::string> split(std::string_view text, char separator);
std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);
std::optional<int64_t> to_integer(std::string_view text);
// Finite numbers only.
std::optional<double> to_real(std::string_view text);

// User text made fit for a message or a table: control characters escaped, and cut short if long.
std::string printable(std::string_view text, size_t limit = 80);
// "did you mean 'x'?" if one of `names` is near `word`, else the list of them.
std::string suggestion(std::string_view word, Names names);

}  // namespace hone::impl
