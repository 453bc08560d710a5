// Whole files in and out.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hone::impl {

// "-" is standard input.
std::string read_file(const std::string& path);
// Readers see the old contents or the new, never a part.
void write_file(const std::string& path, std::string_view contents);
// Takes any line ending, and drops a UTF-8 byte-order mark. Throws if the contents are not text.
std::vector<std::string> lines_of(std::string_view contents);

}  // namespace hone::impl
