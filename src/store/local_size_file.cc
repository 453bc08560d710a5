#include "store/local_size_file.h"

#include <algorithm>

#include "base/fail.h"
#include "base/files.h"
#include "base/lines.h"
#include "base/table/cells.h"
#include "base/table/rows.h"

namespace hone::impl {
namespace {

using Fields = std::vector<std::string>;

bool is_header(std::string_view field) {
  const std::string text = lower_case(trimmed(field));
  return text == "lws" || text == "lws wbsm" || text == "wbsm";
}

// Without the empty fields with which a spreadsheet fills a row.
Fields filled_fields(const std::string& line, char separator) {
  Fields fields = row_of(line, separator);
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

// Arm's is the semicolon; a spreadsheet may save another. Nothing if no line is a row.
std::optional<char> separator_of(const std::vector<std::string>& lines) {
  for (const char separator : {';', '\t', ','}) {
    const auto is_row = [&](std::string line) {
      std::erase_if(line, [](char c) { return c == '"' || c == ' '; });
      const Fields fields = split(line, separator);
      return fields.size() >= 4 && to_real(fields[1]) && to_real(fields[2]) && to_real(fields[3]);
    };
    if (std::ranges::any_of(lines, is_row)) return separator;
  }
  return std::nullopt;
}

void add_row(const std::string& line, const Fields& fields, LocalSizes& sizes) {
  constexpr int64_t kMostSide = 1 << 20;
  if (fields.size() < 4) invalid("expected id;x;y;z, and there is: {}", printable(line));
  refuse_totals(fields);
  check_local_size_id(fields[0]);
  WorkSize size{};
  for (size_t i = 0; i < size.size(); ++i) {
    const std::string axis{"xyz"[i]};
    size[i] = Word{axis, plain_number({axis, fields[i + 1]}, false)}.integer(0, kMostSide);
  }
  // Arm writes 0 for the axes that a range does not have.
  if (size != kDriversChoice) std::ranges::replace(size, size_t{0}, size_t{1});
  sizes.emplace(fields[0], size);
}

}  // namespace

void check_local_size_id(std::string_view id) {
  const auto is_odd = [](unsigned char c) { return c == ';' || c == '"' || c < ' '; };
  const bool marked = id.starts_with("\xEF\xBB\xBF") || id.starts_with("\xFF\xFE") || id.starts_with("\xFE\xFF");
  if (id.empty() || marked || std::ranges::any_of(id, is_odd) || trimmed(id) != id) {
    invalid(
        "the id '{}' is empty, starts with a byte-order mark, starts or ends with a blank, or holds a semicolon, a "
        "quote or a control character",
        printable(id));
  }
}

bool is_local_size_file(std::string_view contents) {
  const std::vector<std::string> lines = lines_of(contents);
  return separator_of(lines) || std::ranges::any_of(lines, is_header);
}

LocalSizes read_local_sizes(std::string_view contents) {
  const std::vector<std::string> lines = lines_of(contents);
  const std::optional<char> separator = separator_of(lines);
  LocalSizes sizes;
  for (size_t i = 0; i < lines.size(); ++i) {
    at_place(fmt::format("line {}", i + 1), [&] {
      const Fields fields = filled_fields(lines[i], separator.value_or(';'));
      // Above the rows there may be a title, but text with no rows must not pass for an empty table.
      const bool is_heading = fields.size() == 1 && sizes.empty() && (separator || is_header(fields[0]));
      if (!fields.empty() && !is_heading) add_row(lines[i], fields, sizes);
    });
  }
  return sizes;
}

LocalSizes read_local_size_file(const std::string& path) {
  const std::string contents = read_text_file(open_file(path), path);
  return at_place(printable(path, 400), [&] { return read_local_sizes(contents); });
}

std::string write_local_sizes(const LocalSizes& sizes, bool with_header) {
  std::string text = with_header ? "lws\n" : "";
  for (const auto& [id, size] : sizes) text += fmt::format("{};{}\n", id, fmt::join(size, ";"));
  return text;
}

}  // namespace hone::impl
