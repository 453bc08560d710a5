#include "base/table/rows.h"

#include <csv.h>

#include <algorithm>
#include <memory>

#include "base/fail.h"
#include "base/words.h"

namespace hone::impl {
namespace {

struct ParsedRow {
  std::vector<std::string> cells;
  bool has_ended = false;
};

void add_cell(void* text, size_t size, void* row) {
  std::string cell(trimmed({static_cast<const char*>(text), size}));
  std::ranges::replace(cell, '\n', ' ');
  static_cast<ParsedRow*>(row)->cells.push_back(std::move(cell));
}

void end_row(int, void* row) { static_cast<ParsedRow*>(row)->has_ended = true; }

}  // namespace

std::vector<std::string> row_at(std::span<const std::string> lines, size_t& index, char separator) {
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> ending(&parser, csv_free);
  csv_set_delim(&parser, separator);
  ParsedRow row;
  const std::string& first = lines[index];
  for (; index < lines.size(); ++index) {
    const std::string line = lines[index] + '\n';
    csv_set_blk_size(&parser, std::max(line.size(), csv_get_buffer_size(&parser)));
    if (csv_parse(&parser, line.data(), line.size(), add_cell, end_row, &row) != line.size()) break;
    if (row.has_ended) return row.cells;
    // People type stray quotes within a line, but one that swallowed the next rows would lose them.
    csv_set_opts(&parser, CSV_REPALL_NL | CSV_STRICT);
  }
  if (csv_error(&parser) == CSV_ENOMEM) throw std::bad_alloc();
  invalid("a double quote is never closed in: {}", printable(first));
}

std::vector<std::string> row_of(const std::string& line, char separator) {
  size_t index = 0;
  return row_at({&line, 1}, index, separator);
}

}  // namespace hone::impl
