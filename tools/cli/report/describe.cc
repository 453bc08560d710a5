#include "tools/cli/report/describe.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

namespace hone::impl::cli {
namespace {

std::string shell_word(const std::string& word) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./";
  // zsh expands a leading =.
  if (!word.empty() && word.front() != '=' && word.find_first_not_of(kPlain) == std::string::npos) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + '\'';
}

}  // namespace

Json describe_candidate(const Measurement& result, bool stored) {
  const bool compared = result.ok() || (result.outcome == Outcome::wrong && result.error != 0);
  return {{"tag", result.tag},
          {"status", name(result.outcome)},
          {"seconds", seconds_or_null(result.outcome == Outcome::timeout ? 0 : result.seconds)},
          {"stored", stored},
          {"samples", result.samples},
          {"error", compared ? Json(result.error) : Json()},
          {"workspace", result.ok() || result.workspace > 0 ? Json(result.workspace) : Json()},
          {"cause", gist_of(result.message)},
          {"message", result.message}};
}

std::string gist_of(const std::string& message) {
  const std::vector<std::string> lines = split(message, '\n');
  const auto error = std::ranges::find_if(lines, [](const std::string& line) {
    return line.find("error") != std::string::npos || line.find("undefined") != std::string::npos;
  });
  return printable(error != lines.end() ? *error : lines.front(), 160);
}

OptionValues given_options(const Arguments& arguments) {
  OptionValues values = arguments.flags;
  const char* environment = std::getenv("HONE_OPTIONS");
  for (const std::string& each : split_words(environment != nullptr ? environment : "")) {
    const Word word = to_word(each);
    values[word.key] = word.value;
  }
  return values;
}

std::vector<std::string> as_flags(const OptionValues& values) {
  std::vector<std::string> flags;
  for (const auto& [key, value] : values) flags.insert(flags.end(), {flag_of(key), value});
  return flags;
}

std::string shell_line(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

}  // namespace hone::impl::cli
