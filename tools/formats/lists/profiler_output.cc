#include "tools/formats/lists/profiler_output.h"

#include <algorithm>
#include <set>

#include "base/table/cells.h"
#include "base/table/rows.h"
#include "tools/formats/lists/cutlass_profiler.h"

namespace hone::impl::lists {
namespace {

constexpr std::string_view kKindLabel = "operationkind";

// If the line is the header of a table of results, its separator. A spreadsheet may have changed that.
std::optional<char> results_separator(std::string_view line) {
  std::string text = lower_case(line);
  if (text.find(kKindLabel) == std::string::npos) return std::nullopt;
  std::erase_if(text, [](char c) { return c == '"' || c == ' '; });
  for (const char separator : {',', ';', '\t'}) {
    const std::vector<std::string> columns = split(text, separator);
    if (std::ranges::count(columns, kKindLabel) > 0 && std::ranges::count(columns, "provider") > 0) return separator;
  }
  return std::nullopt;
}

bool starts_arguments(std::span<const std::string_view> tokens) {
  return tokens.size() > 1 && lower_case(tokens[0]) == "arguments:" &&
         starts_with_any(lower_case(tokens[1]), "--gemm_kind= --conv_kind= --m= --n=");
}

class ResultReader {
 public:
  ResultReader(const Source& source, Reading& reading) : source_(source), reading_(reading) {}

  void read() {
    for (size_t i = 0; i < source_.lines.size(); ++i) {
      const std::string& line = source_.lines[i];
      if (is_blank(line)) continue;
      const std::string place = source_.place(i);
      const std::vector<std::string_view> tokens = tokens_of(line);
      at_place(place, [&] {
        if (const std::optional<char> separator = results_separator(line)) {
          separator_ = *separator;
          columns_ = row_of(lower_case(line), separator_);
        } else if (tokens.size() == 2 && lower_case(tokens[0]) == "operationkind:") {
          kind_ = tokens[1];
        } else if (starts_arguments(tokens)) {
          add(block_at(i), place);
        } else if (!columns_.empty() && std::ranges::count(line, separator_) * 2 >= std::ssize(columns_)) {
          add(flags_of_row(row_at(source_.lines, i, separator_)), place);
        }
      });
    }
  }

 private:
  // Moves `index` to the last line of the block.
  std::vector<std::string> block_at(size_t& index) const {
    std::vector<std::string> flags;
    if (!kind_.empty()) flags.push_back("--operation=" + kind_);
    for (; index < source_.lines.size(); ++index) {
      const std::vector<std::string_view> tokens = tokens_of(source_.lines[index]);
      for (const std::string_view token : tokens) {
        if (is_long_option(token) && is_profiler_problem_flag(token.substr(2, token.find('=') - 2)))
          flags.emplace_back(token);
      }
      if (!tokens.empty() && tokens.back() != "\\") break;
    }
    return flags;
  }

  // The columns are named as the flags are.
  std::vector<std::string> flags_of_row(const std::vector<std::string>& cells) const {
    if (cells.size() < columns_.size() &&
        std::any_of(columns_.begin() + cells.size(), columns_.end(), is_profiler_problem_flag))
      invalid("this row has {} cells and the header {}", cells.size(), columns_.size());
    std::vector<std::string> flags;
    for (size_t i = 0; i < std::min(cells.size(), columns_.size()); ++i) {
      const std::string& column = columns_[i];
      if (cells[i].empty()) continue;
      if (column == kKindLabel) flags.push_back("--operation=" + cells[i]);
      if (!is_profiler_problem_flag(column)) continue;
      const bool is_real = column == "alpha" || column == "beta";
      flags.push_back(fmt::format("--{}={}", column, plain_number({column, cells[i]}, is_real)));
    }
    return flags;
  }

  void add(const std::vector<std::string>& flags, const std::string& place) {
    const size_t first = reading_.items.size();
    if (seen_flags_.insert(flags).second) read_profiler_command(place, flags, reading_);
    reading_.drop_repeats(first, seen_);
  }

  const Source& source_;
  Reading& reading_;
  std::string kind_;
  char separator_ = ',';
  std::vector<std::string> columns_;
  std::set<std::vector<std::string>> seen_flags_;
  std::set<std::string> seen_;
};

}  // namespace

bool starts_profiler_output(std::string_view line) {
  return results_separator(line) || starts_arguments(tokens_of(line));
}

void read_profiler_output(const Source& source, Reading& reading) { ResultReader(source, reading).read(); }

}  // namespace hone::impl::lists
