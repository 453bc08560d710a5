#include "tools/formats/lists/pasted_text.h"

#include <re2/re2.h>

#include <algorithm>
#include <span>

#include "tools/formats/lists/benchdnn.h"

namespace hone::impl::lists {
namespace {

// A shell would take the # in these for a comment: Docker's step, a root prompt with its folder, and a rank's number.
void drop_prefix_with_hash(std::string& line) {
  static const RE2 prefix(R"(^\s*(#\d+ \d+\.\d+ |(\S+:)?[/~]\S* # |\[[^\]]*#\d[^\]]*\]))");
  if (line.find('#') != std::string::npos) RE2::Replace(&line, prefix, "");
}

// A word processor makes one long dash of one hyphen or of two. Only the name of a short flag is a single letter.
void restore_dashes(std::string& line) {
  static const RE2 short_flag(R"((^|\s)[–—−]([A-Za-z](\s|$)))"), long_flag(R"((^|\s)[–—−]-?([A-Za-z]))");
  if (line.find('\xE2') == std::string::npos) return;  // The first byte of each.
  const size_t comment = std::min(line.find(" #"), line.size());
  std::string command = line.substr(0, comment);
  // Flags in a row share the blank between them, so one pass takes only every other.
  for (int pass = 0; pass < 2; ++pass) RE2::GlobalReplace(&command, short_flag, R"(\1-\2)");
  RE2::GlobalReplace(&command, long_flag, R"(\1--\2)");
  line.replace(0, comment, command);
}

// Shells prompt for the further lines of a command with >, and mail quotes with it. What a redirection has after its >
// is a file, and no arguments.
void drop_continuation_prompt(std::string& line) {
  const size_t start = line.find_first_not_of("> \t");
  if (start == std::string::npos || line.find('>') > start) return;
  const std::vector<std::string_view> tokens = tokens_of(std::string_view(line).substr(start));
  const auto is_argument = [](std::string_view token) { return token.starts_with('-') || is_batch_line(token); };
  if (std::ranges::any_of(std::span(tokens).first(std::min<size_t>(tokens.size(), 2)), is_argument))
    line.replace(0, start, " ");
}

}  // namespace

Source as_typed(const Source& source, size_t count) {
  Source typed{source.path, {source.lines.begin(), source.lines.begin() + count}};
  for (std::string& line : typed.lines) {
    drop_prefix_with_hash(line);
    restore_dashes(line);
    drop_continuation_prompt(line);
  }
  return typed;
}

}  // namespace hone::impl::lists
