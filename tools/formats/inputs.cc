#include "tools/formats/inputs.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/files.h"
#include "base/log.h"
#include "ops/graph/text.h"
#include "ops/ranges.h"
#include "ops/text.h"
#include "tools/formats/listing_check.h"
#include "tools/formats/lists/benchdnn.h"
#include "tools/formats/lists/csv.h"
#include "tools/formats/lists/logs.h"
#include "tools/formats/lists/problem_list.h"
#include "tools/formats/lists/selection.h"
#include "tools/formats/lists/shards.h"

namespace hone::impl {
namespace {

using lists::is_blank;
using lists::is_operation;
using lists::Reading;
using lists::Source;

enum class Format { unknown, problems, listing, csv, log, benchdnn };

bool is_file(const std::string& argument) {
  std::error_code ignored;
  return argument == "-" || std::filesystem::exists(argument, ignored);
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
    open = is_operation(argument);
    joined.push_back(argument);
  }
  return joined;
}

bool is_listing_line(std::string_view line) {
  return is_operation(trimmed(line).substr(0, 4)) && listing::looks_like_line(lists::plain(trimmed(line)));
}

// Logs and tables may hold any text, so the formats that are easiest to recognise are tried first.
Format format_of(const Source& source) {
  const auto has = [&](auto&& is_mark) {
    return std::ranges::any_of(source.lines, [&](const std::string& line) { return !is_blank(line) && is_mark(line); });
  };
  if (has(is_listing_line)) return Format::listing;
  const auto first = std::ranges::find_if_not(source.lines, is_blank);
  if (first != source.lines.end() && lists::is_problem_line(*first)) return Format::problems;
  // A table is the user's own only if no tool came before it that might have printed it.
  const std::optional<size_t> header = lists::csv_header_line(source);
  const size_t leading = header ? *header + 1 : source.lines.size();
  if (lists::has_log_line(source, leading)) return Format::log;
  if (std::any_of(source.lines.begin(), source.lines.begin() + leading, lists::has_benchdnn_problem))
    return Format::benchdnn;
  return header ? Format::csv : Format::unknown;
}

void read_listing(const Source& source, std::set<std::string>& seen, std::vector<Item>& items) {
  for (size_t i = 0; i < source.lines.size(); ++i) {
    if (is_blank(source.lines[i])) continue;
    Item item{source.place(i)};
    try {
      item.line = listing::parse_line(lists::plain(source.lines[i]));
    } catch (const Error& error) {
      item.damage = error.what();
    }
    if (!item.line || seen.insert(item.line->text()).second) items.push_back(std::move(item));
  }
}

// It is most likely problem text with a mistake in its first line.
void read_unknown(const Source& source, Reading& reading) {
  try {
    lists::read_problem_list(source, reading);
  } catch (const Error& error) {
    if (source.path.empty()) throw;
    fail(error.code(), "{}\n  The file was taken as problem text, as it has no mark of another format that hone reads.",
         error.what());
  }
}

void read_source(const Source& source, std::set<std::string>& seen, Reading& reading) {
  switch (format_of(source)) {
    case Format::listing:
      return read_listing(source, seen, reading.items);
    case Format::csv:
      return lists::read_csv(source, reading);
    case Format::log:
      return lists::read_log(source, reading);
    case Format::benchdnn:
      return lists::read_benchdnn(source, reading);
    case Format::problems:
      return lists::read_problem_list(source, reading);
    case Format::unknown:
      return read_unknown(source, reading);
  }
}

// Whether the argument is the text of a list, and not the name of a file, which may be missing.
bool is_text(const std::string& argument) {
  return !is_file(argument) && (argument.find('=') != std::string::npos || is_operation(argument) ||
                                format_of(lists::source_of(argument)) != Format::unknown);
}

// A table's first column may be called `graph` too.
bool holds_graph(const Source& source) {
  const auto first = std::ranges::find_if_not(source.lines, is_blank);
  return first != source.lines.end() && is_graph_text(*first) &&
         lists::csv_header_line(source) != size_t(first - source.lines.begin());
}

// An ONNX model starts with the tag of its version, which is a backspace. It is put back, as the file may be a pipe.
bool is_model(const File& file) { return std::ungetc(std::getc(file.get()), file.get()) == '\b'; }

onnx_reader::SizeRange range_of(const Word& word) {
  const auto range = to_range(word.value);
  if (!range || range->first < 0 || range->first > range->second ||
      (word.value.ends_with("..") ? range->first : range->second) > INT32_MAX) {
    word.refuse(
        "expected a whole number from 0 to 2^31-1, or a range of them with the smaller first, such as 1..512 or 1..");
  }
  return {range->first, range->second};
}

onnx_reader::SymbolicSizes symbolic_sizes_of(std::span<const std::string> dims) {
  onnx_reader::SymbolicSizes sizes;
  for (const std::string& text : dims) {
    const Word word = to_word(text);
    const onnx_reader::SizeRange range = range_of(word), first = sizes.try_emplace(word.key, range).first->second;
    if (first != range) {
      invalid("'{}' is given twice, as {} and as {}", printable(word.key), size_text(first.least, first.most),
              size_text(range.least, range.most));
    }
  }
  return sizes;
}

// Merges a model's equal layers into the first of them, and adds up their counts.
std::vector<Item> with_layers_merged(std::vector<Item> items) {
  std::vector<Item> merged;
  std::map<std::pair<std::string, std::string>, size_t> firsts;
  for (Item& item : items) {
    if (item.problem && !item.model.empty()) {
      const auto [first, is_new] = firsts.try_emplace({item.model, canonical_text(*item.problem)}, merged.size());
      if (!is_new) {
        merged[first->second].problem.value().count += item.problem->count;
        continue;
      }
    }
    merged.push_back(std::move(item));
  }
  return merged;
}

void turn_into_problems(std::vector<Item>& items) {
  for (Item& item : items) {
    if (item.problem) continue;
    at_place(item.place, [&] {
      if (!item.line) invalid("{}", item.damage);
      // The key of a 3-D convolution leaves its shape open, so the hashes of its inputs must decide it.
      constexpr int64_t kMostBytes = int64_t{1} << 32;
      const bool deep = item.line->key.operation == "conv3d";
      item.problem =
          (deep ? listing::resolve(*item.line, kMostBytes).readings : listing::readings_of(item.line->key, 1)).front();
      item.line.reset();
    });
  }
}

}  // namespace

std::vector<Item> read_items(std::span<const std::string> arguments, const InputOptions& options) {
  Reading reading(options.most_problems);
  std::vector<Item>& items = reading.items;
  std::set<std::string> seen;
  const onnx_reader::SymbolicSizes sizes = at_place("--dim", [&] { return symbolic_sizes_of(options.dims); });
  bool has_model = false;
  const auto add_network = [&](std::vector<Item> problems) {
    std::ranges::move(problems, std::back_inserter(items));
    has_model = true;
  };
  const auto add_text = [&](const Source& source) {
    if (options.read_graph == nullptr || !holds_graph(source)) return read_source(source, seen, reading);
    add_network(options.read_graph(fmt::format("{}", fmt::join(source.lines, "\n")), source.path, sizes));
  };
  for (const std::string& argument : rejoin(arguments)) {
    if (is_text(argument)) {
      add_text(lists::source_of(argument));
    } else if (const File file = open_file(argument); options.read_model != nullptr && is_model(file)) {
      add_network(options.read_model(file.get(), argument, sizes));
    } else {
      add_text(lists::source_in(file, argument));
    }
  }
  if (!sizes.empty() && !has_model) warn("--dim has no effect, as no INPUT is a model");
  reading.warnings.report();
  if (items.empty() && !(options.may_be_empty && options.may_be_empty()))
    invalid("there is no problem in {}", printable(fmt::format("{}", fmt::join(arguments, ", ")), 400));
  if (!options.only.empty()) lists::keep_named(options.only, items);
  if (!options.set.empty()) {
    turn_into_problems(items);
    lists::override_keys(options.set, items);
  }
  // Layers are merged last, so that --only can name any of them.
  return has_model ? with_layers_merged(std::move(items)) : std::move(items);
}

std::vector<Item> read_problems(std::span<const std::string> arguments, const InputOptions& options) {
  std::vector<Item> items = read_items(arguments, options);
  turn_into_problems(items);
  if (options.shard) lists::keep_shard(*options.shard, items);
  return items;
}

}  // namespace hone::impl
