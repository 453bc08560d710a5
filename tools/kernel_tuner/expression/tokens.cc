#include "tools/kernel_tuner/expression/tokens.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/fail.h"
#include "base/words.h"

namespace hone::impl {
namespace {

constexpr auto kPairs = std::to_array<std::string_view>({"**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"});

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

size_t number_length(std::string_view rest) {
  const bool hexadecimal = lower_case(rest.substr(0, 2)) == "0x";
  size_t length = 1;
  for (; length < rest.size(); ++length) {
    const char c = rest[length], before = rest[length - 1];
    const bool signs_exponent = (c == '+' || c == '-') && (before == 'e' || before == 'E') && !hexadecimal;
    if (!is_in_word(c) && c != '.' && !signs_exponent) break;
  }
  return length;
}

Object number_of(std::string_view text) {
  std::string digits = lower_case(text);
  std::erase(digits, '_');
  const int base = digits.starts_with("0x") ? 16 : digits.starts_with("0o") ? 8 : digits.starts_with("0b") ? 2 : 10;
  const char* end = digits.data() + digits.size();
  int64_t whole = 0;
  const auto [stop, error] = std::from_chars(digits.data() + (base == 10 ? 0 : 2), end, whole, base);
  if (stop == end && error == std::errc::result_out_of_range) invalid("{} does not fit in 64 bits", printable(text));
  if (stop == end && error == std::errc()) {
    // C would read it as octal.
    if (base == 10 && whole != 0 && digits.starts_with('0')) invalid("{} starts with a zero", printable(text));
    return Object(whole);
  }
  const std::optional<double> real = to_real(digits);
  if (!real) invalid("'{}' is not a number", printable(text));
  return Object(*real);
}

Token string_at(std::string_view rest, size_t column) {
  std::string contents;
  for (size_t i = 1; i < rest.size(); ++i) {
    if (rest[i] == rest[0]) return {rest.substr(0, i + 1), column, Object(std::move(contents))};
    if (rest[i] == '\\' && i + 1 < rest.size() && std::string_view("\\'\"").find(rest[i + 1]) != std::string::npos) ++i;
    contents += rest[i];
  }
  invalid("a string is never closed");
}

Token token_at(std::string_view rest, size_t column) {
  if (rest[0] == '\'' || rest[0] == '"') return string_at(rest, column);
  if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) {
    const std::string_view text = rest.substr(0, number_length(rest));
    return {text, column, number_of(text)};
  }
  const std::string_view word = rest.substr(0, std::ranges::find_if_not(rest, is_in_word) - rest.begin());
  if (word == "True" || word == "true") return {word, column, Object(true)};
  if (word == "False" || word == "false") return {word, column, Object(false)};
  if (!word.empty()) return {word, column};
  size_t length = std::ranges::find(kPairs, rest.substr(0, 2)) != kPairs.end() ? 2 : 1;
  while (length < rest.size() && (rest[length] & 0xC0) == 0x80) ++length;  // The rest of a UTF-8 character.
  return {rest.substr(0, length), column};
}

}  // namespace

std::vector<Token> tokens_of(std::string_view text) {
  require_within_limit(text.size());
  std::vector<Token> tokens;
  for (size_t at = 0; (at = text.find_first_not_of(" \t\r\n", at)) != std::string_view::npos;) {
    tokens.push_back(at_place(fmt::format("column {}", at + 1), [&] { return token_at(text.substr(at), at + 1); }));
    at += tokens.back().text.size();
  }
  tokens.push_back({"", text.size() + 1});
  return tokens;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_in_word);
}

}  // namespace hone::impl
