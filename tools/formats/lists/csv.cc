#include "tools/formats/lists/csv.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/table/cells.h"
#include "base/table/rows.h"
#include "ops/keys.h"
#include "ops/text.h"
#include "tools/formats/lists/csv_values.h"

namespace hone::impl::lists {
namespace {

using Cells = std::vector<std::string>;

struct Header {
  size_t line;
  char separator;
  Cells titles;   // As the user wrote them.
  Cells columns;  // Spelt as keys are.
  std::vector<std::string_view> keys = {};

  bool is_key(const std::string& column) const { return std::ranges::count(keys, column) > 0; }
  bool is_read(const std::string& column) const { return is_key(column) || column == "op"; }
};

// A table of products may well note their tokens or heads, so attention's keys count only in one that can hold
// attention.
std::vector<std::string_view> keys_of_table(const Cells& columns) {
  const auto has = [&](std::string_view column) { return std::ranges::count(columns, column) > 0; };
  const bool holds_attention = has("tokens") && has("features") && (has("op") || !has("k"));
  std::vector<std::string_view> keys(problem_keys().begin(), problem_keys().end());
  std::erase_if(keys, [&](std::string_view key) {
    return !holds_attention && !has_key(Operation::conv, key) && !has_key(Operation::gemm, key);
  });
  return keys;
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_prose_column(std::string_view column) {
  return is_among(column, {"note", "notes", "comment", "comments", "remark", "remarks", "description"});
}

// pandas calls its rows' numbers "Unnamed: 0".
bool is_remark_column(std::string_view column) {
  return column.empty() || column[0] == '#' || column.starts_with("unnamed:") || is_prose_column(column);
}

// A first cell of # alone heads the rows' numbers.
bool is_comment(std::string_view line, char separator) {
  return is_blank(line) && !trimmed(line).starts_with(std::string{'#', separator});
}

// Quotes in a table only protect the separator, so a no-break space is a blank within them too.
Cells with_plain_blanks(Cells cells) {
  for (std::string& cell : cells) {
    replace_all(cell, kNoBreakSpace, " ");
    cell = std::string(trimmed(cell));
  }
  return cells;
}

std::string column_of(const std::string& title) {
  std::string column = plain(title);
  std::ranges::replace(column, ' ', '_');
  return column == "operation" ? "op" : column;
}

std::optional<Header> find_header(const Source& source) {
  constexpr size_t kMostTitleLines = 100;
  for (size_t i = 0; i < std::min(source.lines.size(), kMostTitleLines); ++i) {
    if (source.lines[i].starts_with("stats: ")) continue;  // MIOpenDriver's table lacks most sizes.
    for (const char separator : {',', ';', '\t', '|'}) {
      if (is_comment(source.lines[i], separator)) continue;
      try {
        Header header{i, separator, with_plain_blanks(row_of(source.lines[i], separator)), {}};
        for (const std::string& title : header.titles) header.columns.push_back(column_of(title));
        header.keys = keys_of_table(header.columns);
        if (std::ranges::count_if(header.columns, [&](const std::string& column) { return header.is_key(column); }) >=
            2)
          return header;
      } catch (const Error&) {
        continue;  // A title need not close its quotes.
      }
    }
  }
  return std::nullopt;
}

// Calls `visit` with the place and the cells of each row that has any.
void for_each_row(const Source& source, const Header& header,
                  const std::function<void(const std::string&, const Cells&)>& visit) {
  for (size_t i = header.line + 1; i < source.lines.size(); ++i) {
    if (is_blank(source.lines[i]) || source.lines[i] == source.lines[header.line]) continue;
    const std::string place = source.place(i);
    at_place(place, [&] {
      const Cells cells = with_plain_blanks(row_at(source.lines, i, header.separator));
      // Markdown has a rule under its header.
      const auto is_empty = [](const std::string& cell) { return cell.find_first_not_of("-:") == std::string::npos; };
      if (!std::ranges::all_of(cells, is_empty)) visit(place, cells);
    });
  }
}

// As "strid", "padding" or "A transposed" is.
bool is_like_a_key(const std::string& column, Names keys) {
  const auto starts = [&](std::string_view key) { return key.size() > 2 && column.starts_with(key); };
  const auto has = [&](std::string_view part) { return column.find(part) != std::string::npos; };
  constexpr auto kParts = std::to_array<std::string_view>(
      {"transpos", "trans_", "transa", "transb", "_trans", "dtype", "data_type", "datatype", "precision", "layout"});
  return std::ranges::any_of(keys, starts) || std::ranges::any_of(kParts, has) ||
         suggestion(column, keys).ends_with('?');
}

// To pass over a column that is a key by another name would make every problem wrong. All such are named at once.
void check_columns(const Source& source, const Header& header, Warnings& warnings) {
  const Cells& columns = header.columns;
  const std::string place = source.place(header.line);
  std::set<size_t> others, nameless, refused;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (i > 0 && columns[i].empty()) nameless.insert(i);
    if (is_remark_column(columns[i])) continue;
    if (!header.is_read(columns[i])) {
      (is_like_a_key(columns[i], header.keys) ? refused : others).insert(i);
    } else if (std::ranges::count(columns, columns[i]) > 1) {
      at_place(place, [&] { invalid("there are two columns '{}'", columns[i]); });
    }
  }
  if (!others.empty() || !nameless.empty()) {
    for_each_row(source, header, [&](const std::string&, const Cells& cells) {
      for (size_t i = 0; i < cells.size(); ++i) {
        if (others.contains(i) && looks_like_a_value(cells[i])) refused.insert(others.extract(i));
        if (nameless.contains(i) && looks_like_a_value(cells[i])) {
          invalid("column {} holds '{}' but has no name; name it, or head it with # to pass over it", i + 1,
                  printable(cells[i]));
        }
      }
    });
  }
  const auto title = [&](size_t i) { return fmt::format("'{}'", printable(header.titles[i])); };
  for (const size_t i : others)
    warnings.add(place, fmt::format("the column {} is no key, and is passed over", title(i)));
  if (refused.empty()) return;
  Cells titles(refused.size());
  std::ranges::transform(refused, titles.begin(), title);
  const bool is_one = titles.size() == 1;
  at_place(place, [&] {
    invalid("the column{} {} {}, and may change the problems (put # before a name to pass over its column); {}",
            is_one ? "" : "s", printable(fmt::to_string(fmt::join(titles, ", ")), 1000),
            is_one ? "is no key" : "are no keys", suggestion(is_one ? columns[*refused.begin()] : "", header.keys));
  });
}

// When a number with a comma has become two cells, the row's last value moves into its notes or a nameless column.
bool has_spilt_number(const Header& header, const Cells& cells) {
  const Cells& columns = header.columns;
  const size_t next = columns.rend() - std::find_if(columns.rbegin(), columns.rend(),
                                                    [&](const std::string& column) { return header.is_read(column); });
  return next < std::min(columns.size(), cells.size()) && (columns[next].empty() || is_prose_column(columns[next])) &&
         to_real(cells[next]).has_value();
}

// Where a row has a cell to spare, the count of its cells does not show that a number with a comma has become two.
// A leading zero gives 1,024 away. 1,536 and 0,5 are also two ordinary cells, so they take a spilt number as well.
void refuse_split_numbers(const Header& header, const Cells& cells) {
  static const RE2 grouped(R"((.*\.\. *)?[1-9]\d{0,2},\d\d\d(\.\..*)?)");
  static const RE2 decimal(R"(-?\d+,\d+)");
  const Cells& columns = header.columns;
  if (header.separator != ',' || (header.is_read(columns.back()) && cells.size() <= columns.size())) return;
  const bool has_spilt = has_spilt_number(header, cells);
  for (size_t i = 0; i + 1 < std::min(cells.size(), columns.size()); ++i) {
    if (!header.is_read(columns[i]) || (!has_spilt && !cells[i + 1].starts_with('0'))) continue;
    const RE2& split = has_spilt && is_real_key(columns[i]) ? decimal : grouped;
    if (const std::string both = cells[i] + ',' + cells[i + 1]; RE2::FullMatch(both, split)) {
      invalid("{} may be one number or two cells; write numbers without commas and leading zeros{}", both,
              has_spilt ? ", or head the column of remarks with # if it does hold a number" : "");
    }
  }
}

Problem read_row(const Header& header, const Cells& cells) {
  const Cells& columns = header.columns;
  refuse_totals(cells);
  std::string operation, words;
  bool has_conv_key = false, has_features = false;
  for (size_t i = 0; i < std::max(cells.size(), columns.size()); ++i) {
    if (i < columns.size() ? is_remark_column(columns[i]) : cells[i].empty()) continue;
    if (i >= columns.size() || i >= cells.size()) {
      invalid("this row has {} cells and the header {}{}", cells.size(), columns.size(),
              i < cells.size() ? "; a cell that holds the separator goes in double quotes" : "");
    }
    const std::string value = header.is_read(columns[i]) ? value_of(columns[i], cells[i]) : "";
    if (value.empty()) continue;
    if (columns[i] == "op") {
      operation = as_word(value);
    } else {
      words += ' ' + columns[i] + '=' + as_word(value);
      has_conv_key |= has_key(Operation::conv, columns[i]) && !has_key(Operation::gemm, columns[i]);
      has_features |= columns[i] == "features";
    }
  }
  if (operation.empty()) operation = has_features ? "attention" : has_conv_key ? "conv" : "gemm";
  return parse_problem(operation + words);
}

}  // namespace

std::optional<size_t> csv_header_line(const Source& source) {
  const std::optional<Header> header = find_header(source);
  return header ? std::optional(header->line) : std::nullopt;
}

void read_csv(const Source& source, Reading& reading) {
  const Header header = find_header(source).value();
  check_columns(source, header, reading.warnings);
  for_each_row(source, header, [&](const std::string& place, const Cells& cells) {
    reading.unless_unsupported(place, [&] { reading.add(place, read_row(header, cells)); });
    refuse_split_numbers(header, cells);
  });
}

}  // namespace hone::impl::lists
