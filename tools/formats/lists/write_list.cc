#include "tools/formats/lists/write_list.h"

#include <algorithm>

#include "base/log.h"
#include "ops/text.h"
#include "tools/formats/lists/benchdnn.h"
#include "tools/formats/lists/benchdnn_writer.h"
#include "tools/formats/lists/logs.h"
#include "tools/formats/lists/miopen.h"
#include "tools/formats/lists/shapes.h"

namespace hone::impl::lists {
namespace {

constexpr std::array<std::string_view, 3> kFormatNames{"hone", "benchdnn", "miopen"};

using ValuesByKey = std::map<std::string, std::string>;

// Equivalent spellings give equal values: any pad_end with the same output, and 1-D as 2-D of height 1.
ValuesByKey values_of(Problem problem) {
  if (problem.is_conv()) {
    const Spatial out = problem.conv.out();
    for (int axis = 0; axis < kAxes; ++axis) fit_pad_end(problem.conv, axis, out[axis]);
    problem.conv.rank = std::max(problem.conv.rank, 2);
  }
  ValuesByKey values;
  for (const std::string& text : split_words(labelled_text(problem))) {
    if (text.find('=') == std::string::npos) continue;
    Word word = to_word(text);
    values.emplace(std::move(word.key), std::move(word.value));
  }
  return values;
}

// Reading a line back finds whatever it fails to say, also for keys that its writer has never heard of.
std::vector<std::string> keys_lost(const Problem& problem, const std::string& line, ListFormat format) {
  Reading reading;
  try {
    if (format == ListFormat::benchdnn) read_benchdnn({.lines = {line}}, reading);
    if (format == ListFormat::miopen) read_log({.lines = {line}}, reading);
  } catch (const Error&) {
    invalid("it cannot state this padding or these sizes");
  }
  const ValuesByKey meant = values_of(problem);
  ValuesByKey said = values_of(reading.items.at(0).problem.value());
  std::vector<std::string> lost;
  for (const auto& [key, value] : meant) {
    if (const auto same = said.extract(key); same.empty() || same.mapped() != value) lost.push_back(key);
  }
  for (const auto& [key, value] : said) lost.push_back(key);
  if (std::ranges::count(lost, "pad_end") > 0) invalid("it cannot state a pad_end that differs from pad");
  return lost;
}

}  // namespace

ListFormat list_format(std::string_view name) {
  return static_cast<ListFormat>(Word{"--format", lower_case(name)}.choice(kFormatNames));
}

std::vector<std::string> write_list(std::span<const Item> items, ListFormat format) {
  const std::string_view format_name = kFormatNames.at(static_cast<size_t>(format));
  std::vector<std::string> lines;
  Warnings warnings;
  for (const Item& item : items) {
    Problem problem = item.problem.value();
    problem.name = printable(problem.name, std::string::npos);  // A line break would end the line.
    if (format == ListFormat::hone) {
      lines.push_back(labelled_text(problem));
      continue;
    }
    try {
      if (problem.is_attention()) invalid("it cannot state attention");
      if (problem.least) invalid("it cannot state a range; give one size with --set, or with --dim for a model");
      std::string line = format == ListFormat::benchdnn ? benchdnn_line(problem) : miopen_line(problem);
      const std::vector<std::string> lost = keys_lost(problem, line, format);
      for (const std::string& key : lost)
        warnings.add(item.place, fmt::format("--format {} cannot state this problem's {}, so its line differs there",
                                             format_name, key));
      if (!lost.empty()) line += fmt::format(" # differs in {}", fmt::join(lost, ", "));
      lines.push_back(std::move(line));
    } catch (const Error& error) {
      warnings.add(item.place, fmt::format("left out of --format {}: {}", format_name, error.what()));
      lines.emplace_back();
    }
  }
  warnings.report();
  if (!lines.empty() && std::ranges::all_of(lines, &std::string::empty))
    invalid("--format {} can state none of the problems", format_name);
  const auto has = [&](Operation operation) {
    return std::ranges::any_of(items, [&](const Item& item) { return item.problem.value().op == operation; });
  };
  if (format == ListFormat::benchdnn && has(Operation::conv) && has(Operation::gemm))
    warn("benchdnn runs one driver at a time: give --conv the lines with --dir, and --matmul the others");
  return lines;
}

}  // namespace hone::impl::lists
