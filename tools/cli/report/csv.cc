// The report as a table for spreadsheets, in the form of RFC 4180.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string_view>
#include <vector>

#include "tools/cli/commands.h"
#include "tools/cli/report/report.h"

namespace hone::impl::cli {
namespace {

// A spreadsheet runs such a cell even if it is quoted, and some drop leading blanks first.
bool looks_like_formula(std::string_view text) {
  const size_t first = text.find_first_not_of(' ');
  return first != std::string_view::npos && std::string_view("=+-@\t\r\n").find(text[first]) != std::string_view::npos;
}

std::string cell(const Json& value) {
  // Through JSON text, invalid UTF-8 becomes U+FFFD, and a number that is not finite becomes null.
  const Json clean = Json::parse(value.dump(-1, ' ', false, Json::error_handler_t::replace));
  if (clean.is_null()) return "";
  if (!clean.is_string()) return clean.dump();
  const auto& text = clean.get_ref<const std::string&>();
  std::string quoted = looks_like_formula(text) ? "\"'" : "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string table(const std::vector<std::string>& columns, const Json& rows) {
  std::string text;
  for (const std::string& column : columns) {
    const bool plain = std::ranges::all_of(column, [](char c) { return (c >= 'a' && c <= 'z') || c == '_'; });
    text += (text.empty() ? "" : ",") + (plain ? column : cell(column));
  }
  text += "\r\n";
  for (const Json& row : rows) {
    std::vector<std::string> cells;
    cells.reserve(columns.size());
    for (const std::string& column : columns) cells.push_back(cell(row.value(column, Json())));
    text += fmt::format("{}\r\n", fmt::join(cells, ","));
  }
  return text;
}

std::string layer_table(const Json& report) {
  Json rows = report.at("layers");
  for (Json& row : rows) {
    row["against"] = report.value("against", Json());
    if (row["seconds"].is_number()) row["total_seconds"] = row["seconds"].get<double>() * row.at("count").get<double>();
  }
  std::vector<std::string> columns{
      "name",    "problem",         "count", "tag",   "source",   "seconds", "total_seconds", "heuristic_seconds",
      "against", "against_seconds", "flops", "bytes", "reproduce"};
  if (std::any_of(rows.begin(), rows.end(), [](const Json& row) { return row.contains("range"); }))
    columns.insert(columns.end(), {"range", "size"});
  return table(columns, rows);
}

std::string candidate_table(const Json& layer) {
  std::vector<std::string> columns{"kernel",  "tag",         "status",      "seconds", "stored",
                                   "samples", "min_seconds", "max_seconds", "error",   "message"};
  Json rows = layer.at("candidates");
  for (Json& row : rows) {
    const Json samples = row.at("samples"), configuration = row.at("configuration");
    for (const auto& [knob, value] : configuration.items()) {
      row["knob." + knob] = value;
      if (&row == &rows.front()) columns.push_back("knob." + knob);
    }
    row["kernel"] = layer.at("problem");
    row["samples"] = samples.size();
    if (samples.empty()) continue;
    row["min_seconds"] = *std::min_element(samples.begin(), samples.end());
    row["max_seconds"] = *std::max_element(samples.begin(), samples.end());
  }
  return table(columns, rows);
}

}  // namespace

std::string report_csv(const Json& report) {
  return report.at("command") == "kernel" ? candidate_table(report.at("layers").at(0)) : layer_table(report);
}

}  // namespace hone::impl::cli
