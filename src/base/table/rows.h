// Rows of CSV, as libcsv reads them. Cells come without their quotes, and without blanks round them.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace hone::impl {

// Reads the row that starts at lines[index], and moves `index` to its last line. A line break in a cell becomes a
// blank.
std::vector<std::string> row_at(std::span<const std::string> lines, size_t& index, char separator);
// Reads a row that must end with its line.
std::vector<std::string> row_of(const std::string& line, char separator);

}  // namespace hone::impl
