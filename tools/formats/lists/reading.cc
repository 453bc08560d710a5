#include "tools/formats/lists/reading.h"

#include <algorithm>
#include <cctype>

#include "base/log.h"
#include "ops/text.h"

namespace hone::impl::lists {
namespace {

// A log that was made for a terminal has them.
void drop_colour_codes(std::string& line) {
  constexpr std::string_view kStart = "\x1B[";
  std::string kept;
  size_t done = 0;
  for (size_t at = line.find(kStart); at != std::string::npos; at = line.find(kStart, done)) {
    kept.append(line, done, at - done);
    done = std::min(line.find_first_not_of("0123456789;", at + kStart.size()), line.size() - 1) + 1;
  }
  if (done != 0) line = kept.append(line, done);
}

// Three backticks, and perhaps the name of a language.
bool is_markdown_fence(std::string_view line) {
  line = trimmed(line);
  return line.starts_with("```") && line.find_first_of(" \t") == std::string_view::npos;
}

// Text copied from a page has no-break spaces between its words. Within double quotes, they are part of a name.
void replace_no_break_spaces(std::string& line) {
  if (line.find(kNoBreakSpace) == std::string::npos) return;
  std::string result;
  bool in_quotes = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (!in_quotes && line.compare(i, kNoBreakSpace.size(), kNoBreakSpace) == 0) {
      result += ' ';
      ++i;
      continue;
    }
    result += line[i];
    if (line[i] == '"') in_quotes = !in_quotes;
    if (in_quotes && line[i] == '\\' && i + 1 < line.size()) result += line[++i];
  }
  line = std::move(result);
}

}  // namespace

std::string Source::place(size_t index) const {
  return path.empty() ? "" : fmt::format("{}:{}", shown_path(path), index + 1);
}

Source source_of(std::string_view contents, std::string path) {
  Source source{std::move(path), lines_of(contents)};
  for (std::string& line : source.lines) {
    replace_no_break_spaces(line);
    if (is_markdown_fence(line)) line.clear();
    drop_colour_codes(line);
  }
  return source;
}

Source source_in(const File& file, const std::string& path) {
  const std::string contents = read_text_file(file, path);
  return at_place(shown_path(path), [&] { return source_of(contents, path); });
}

void Warnings::add(const std::string& place, const std::string& message) {
  const auto [found, is_new] = index_.try_emplace(message, entries_.size());
  if (is_new) entries_.push_back({place, message, 0});
  ++entries_[found->second].count;
}

void Warnings::report() const {
  for (const auto& [place, message, count] : entries_) {
    warn(fmt::format("{}{}{}{}", place, place.empty() ? "" : ": ", message,
                     count > 1 ? fmt::format(" ({} times in all)", count) : ""));
  }
}

void Reading::unless_unsupported(const std::string& place, const std::function<void()>& read) {
  try {
    read();
  } catch (const Error& error) {
    if (error.code() != Status::unsupported) throw;
    warnings.add(place, fmt::format("left out: {}", error.what()));
  }
}

void Reading::drop_repeats(size_t first, std::set<std::string>& seen) {
  const auto is_repeat = [&](const Item& item) { return !seen.insert(identity_of(item)).second; };
  items.erase(std::remove_if(items.begin() + first, items.end(), is_repeat), items.end());
}

void Reading::allow_expansion(double problems) {
  expanded_ += problems;
  if (expanded_ > double(most_problems_))
    invalid("the list expands to {:.0f} problems here, and the limit is {}", expanded_,
            fmt::group_digits(most_problems_));
}

std::string identity_of(const Item& item) { return labelled_text(item.problem.value()); }

bool is_blank(std::string_view line) {
  const size_t first = line.find_first_not_of(" \t\v\f");
  return first == std::string_view::npos || line[first] == '#';
}

void replace_all(std::string& text, std::string_view old, std::string_view with) {
  std::string result;
  size_t done = 0;
  for (size_t at = text.find(old); at != std::string::npos; at = text.find(old, done)) {
    result.append(text, done, at - done).append(with);
    done = at + old.size();
  }
  if (done != 0) text = result.append(text, done);
}

std::string plain(std::string_view text) {
  std::string result = lower_case(text);
  replace_all(result, "×", "x");
  replace_all(result, "−", "-");
  replace_all(result, kNoBreakSpace, " ");
  return result;
}

std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (auto end = text.begin();;) {
    const auto begin = std::find_if_not(end, text.end(), is_space);
    if (begin == text.end()) return tokens;
    end = std::find_if(begin, text.end(), is_space);
    tokens.emplace_back(begin, end);
  }
}

bool starts_with_any(std::string_view text, std::string_view starts) {
  for (size_t at = 0, end = 0; at < starts.size(); at = end + 1) {
    end = std::min(starts.find(' ', at), starts.size());
    if (text.starts_with(starts.substr(at, end - at))) return true;
  }
  return false;
}

bool is_long_option(std::string_view token) {
  return token.size() > 2 && token.starts_with("--") && std::isalpha(static_cast<unsigned char>(token[2])) != 0;
}

}  // namespace hone::impl::lists
