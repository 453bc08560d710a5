#include "tools/formats/lists/problem_list.h"

#include <algorithm>

#include "ops/text.h"

namespace hone::impl::lists {
namespace {

Problem read_line(const std::string& line) {
  if (plain(line) == line) return parse_problem(line);
  std::string text;
  for (const std::string& word : split_words(line)) text += as_word(plain_word(word)) + ' ';
  return parse_problem(text);
}

}  // namespace

bool is_operation(std::string_view word) { return std::ranges::count(operation_names(), lower_case(word)) > 0; }

bool is_problem_line(std::string_view line) {
  const std::vector<std::string_view> tokens = tokens_of(line);
  return tokens.size() > 1 && is_operation(tokens[0]) && tokens[1][0] != '-' &&
         tokens[1].find('=') != std::string_view::npos;
}

std::string plain_word(std::string_view word) {
  constexpr std::string_view kName = "name=";
  const std::string key = lower_case(word.substr(0, kName.size()));
  return key == kName ? key + std::string(word.substr(kName.size())) : plain(word);
}

void read_problem_list(const Source& source, Reading& reading) {
  for (size_t i = 0; i < source.lines.size(); ++i) {
    if (is_blank(source.lines[i])) continue;
    const std::string place = source.place(i);
    reading.add(place, at_place(place, [&] { return read_line(source.lines[i]); }));
  }
}

}  // namespace hone::impl::lists
