#include "tools/cli/table.h"

#include <fmt/format.h>

#include <algorithm>

namespace hone::impl::cli {
namespace {

size_t characters(const std::string& text) {
  return std::ranges::count_if(text, [](char c) { return (static_cast<unsigned char>(c) & 0xC0U) != 0x80U; });
}

}  // namespace

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    to_right_.push_back(heading.starts_with('>'));
    if (to_right_.back()) heading.erase(0, 1);
  }
  rows_.push_back(std::move(headings));
}

void Table::print() const {
  std::vector<size_t> widths(to_right_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], characters(row[i]));
  }
  for (const auto& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - characters(row[i]), ' ');
      line += (to_right_[i] ? padding + row[i] : row[i] + padding) + "  ";
    }
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

std::string time_text(double seconds) {
  if (seconds <= 0) return "-";
  const auto [scale, unit] = seconds >= 1      ? std::pair{1.0, "s "}
                             : seconds >= 1e-3 ? std::pair{1e3, "ms"}
                                               : std::pair{1e6, "us"};
  return fmt::format("{:.{}f} {}", seconds * scale, seconds * scale < 10 ? 2 : 1, unit);
}

std::string rate_text(double flops, double seconds) {
  return seconds > 0 ? fmt::format("{:.1f}", flops / seconds / 1e9) : "-";
}

}  // namespace hone::impl::cli
