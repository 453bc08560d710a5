// Text as people save it: UTF-8, or UTF-16 with its byte-order mark, with any line ending.
// Each function throws if the contents are not text.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace hone::impl {

// In UTF-8.
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

// It needs only the first 64 bytes.
void require_text(std::string_view contents);

// Goes on while `visit` returns true. Lines are numbered from 1. Throws at one that is too long.
void for_each_line(std::string_view contents, const std::function<bool(int64_t number, std::string_view line)>& visit);
// Also throws if there are too many, before it has taken memory for any. For lists and tables, which spreadsheets
// save: a line that is not UTF-8 is Windows-1252.
std::vector<std::string> lines_of(std::string_view contents);
// As UTF-8 with line feeds, for formats that a line of any length does no harm.
std::string plain_text(std::string_view contents);

}  // namespace hone::impl
