#include "formats/inputs.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "formats/files.h"
#include "formats/listing/check.h"
#include "problem/fail.h"
#include "problem/text.h"

namespace hone::impl {
namespace {

bool is_file(const std::string& argument) {
  std::error_code ignored;
  return argument == "-" || std::filesystem::exists(argument, ignored);
}

bool is_blank(const std::string& line) {
  const size_t first = line.find_first_not_of(" \t\v\f");
  return first == std::string::npos || line[first] == '#';
}

// A problem that was not put in quotes arrives as its operation, and then an argument for each word.
std::vector<std::string> rejoin(std::span<const std::string> arguments) {
  std::vector<std::string> joined;
  bool open = false;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    if (open && equals != std::string::npos && argument.find(' ') > equals && !is_file(argument)) {
      joined.back() += ' ' + argument.substr(0, equals + 1) + as_word(argument.substr(equals + 1));
      continue;
    }
    open = std::ranges::count(kOperationNames, argument) > 0;
    joined.push_back(argument);
  }
  return joined;
}

void add_items(const std::string& source, const std::string& contents, std::set<std::string>& seen,
               std::vector<Item>& items) {
  const auto read_lines = [&] { return lines_of(contents); };
  const std::vector<std::string> lines = source.empty() ? read_lines() : at_place(source, read_lines);
  const bool is_listing = std::ranges::any_of(lines, listing::looks_like_line);
  for (size_t i = 0; i < lines.size(); ++i) {
    if (is_blank(lines[i])) continue;
    Item item{source.empty() ? "" : fmt::format("{}:{}", source, i + 1)};
    try {
      if (is_listing) item.line = listing::parse_line(lines[i]);
      if (!is_listing) item.problem = parse_problem(lines[i]);
    } catch (const Error& error) {
      if (!is_listing) fail(error.code(), "{}{}{}", item.place, source.empty() ? "" : ": ", error.what());
      item.damage = error.what();
    }
    if (!item.line || seen.insert(item.line->text()).second) items.push_back(std::move(item));
  }
}

}  // namespace

std::vector<Item> read_items(std::span<const std::string> arguments) {
  std::vector<Item> items;
  std::set<std::string> seen;
  for (const std::string& argument : rejoin(arguments)) {
    const bool is_text =
        !is_file(argument) && (argument.find('=') != std::string::npos || listing::looks_like_line(argument) ||
                               std::ranges::count(kOperationNames, argument) > 0);
    const std::string source = is_text ? "" : argument == "-" ? "standard input" : printable(argument, 400);
    add_items(source, is_text ? argument : read_file(argument), seen, items);
  }
  if (items.empty())
    invalid("there is no problem in {}", printable(fmt::format("{}", fmt::join(arguments, ", ")), 400));
  return items;
}

std::vector<Item> read_problems(std::span<const std::string> arguments) {
  std::vector<Item> items = read_items(arguments);
  for (Item& item : items) {
    if (item.problem) continue;
    at_place(item.place, [&] {
      if (!item.line) invalid("{}", item.damage);
      // Only in 3-D does it take the inputs' hashes to settle the shape.
      constexpr int64_t kMostBytes = int64_t{1} << 32;
      const bool deep = item.line->key.operation == "conv3d";
      item.problem =
          (deep ? listing::resolve(*item.line, kMostBytes).readings : listing::readings_of(item.line->key)).front();
      item.line.reset();
    });
  }
  return items;
}

}  // namespace hone::impl
