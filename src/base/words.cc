#include "base/words.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "base/limits.h"
#include "base/lines.h"

namespace hone::impl {
namespace {

bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replace = diagonal + (std::tolower(static_cast<unsigned char>(letter)) == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replace, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

template <class Number>
std::optional<Number> to_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

void Word::refuse(std::string_view expected) const { invalid("{}={}: {}", printable(key), printable(value), expected); }

int64_t Word::integer(int64_t least, int64_t most) const {
  const auto number = to_integer(value);
  if (!number || *number < least || *number > most) {
    refuse(fmt::format("expected a whole number from {} to {}", least, most));
  }
  return *number;
}

double Word::real() const {
  const auto number = to_real(value);
  if (!number) refuse("expected a finite number");
  return *number;
}

bool Word::flag() const {
  if (value != "0" && value != "1") refuse("expected 0 or 1");
  return value == "1";
}

size_t Word::choice(Names names) const {
  const auto found = std::ranges::find(names, value);
  if (found == names.end()) refuse(fmt::format("expected one of {}", fmt::join(names, ", ")));
  return found - names.begin();
}

std::vector<std::string> Word::list() const { return value.empty() ? std::vector<std::string>{} : split(value, ','); }

std::vector<std::string> split_words(std::string_view text) {
  if (text.size() > kMostLineBytes) invalid("this is over {} MiB, the limit for a line", kMostLineBytes >> 20U);
  std::vector<std::string> words;
  bool in_word = false, in_quotes = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (!in_quotes && c == '#') break;
    if (!in_quotes && is_blank(c)) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == '"') {
      in_quotes = !in_quotes;
    } else if (in_quotes && (text.substr(i, 2) == "\\\"" || text.substr(i, 2) == "\\\\")) {
      words.back() += text[++i];
    } else {
      words.back() += c;
    }
  }
  if (in_quotes) invalid("a double quote is not closed in '{}'", printable(words.back()));
  return words;
}

Word to_word(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos || equals == 0) {
    invalid("'{}': expected key=value, with no blank beside the =", printable(text));
  }
  return {std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))};
}

std::string as_word(std::string_view value) {
  // In a list, a no-break space parts words too.
  if (std::ranges::none_of(value, [](char c) { return is_blank(c) || c == '"' || c == '#'; }) &&
      value.find(kNoBreakSpace) == std::string_view::npos) {
    return std::string(value);
  }
  std::string text = "\"";
  for (const char c : value) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n\v\f";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kBlanks)));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c;
  return lower;
}

std::optional<int64_t> to_integer(std::string_view text) { return to_number<int64_t>(text); }

std::optional<double> to_real(std::string_view text) {
  const auto value = to_number<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::string printable(std::string_view text, size_t limit) {
  std::string shown;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool continues_character = (byte & 0xC0) == 0x80;
    if (shown.size() >= limit && (!continues_character || shown.size() > limit + 3)) return shown + "...";
    shown += byte < 0x20 || byte == 0x7F ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return shown;
}

std::string suggestion(std::string_view word, Names names) {
  word = word.substr(0, 64);
  const auto distance = [&](std::string_view name) { return edit_distance(word, name); };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  if (nearest != names.end() && distance(*nearest) <= std::min<size_t>(2, word.size() / 2)) {
    return fmt::format("did you mean '{}'?", *nearest);
  }
  return fmt::format("expected one of {}", fmt::join(names, ", "));
}

}  // namespace hone::impl
