// Arm Compute Library's tuner file: a row `id;x;y;z` for each kernel, in its newer form under a header line.
#pragma once

#include <string>
#include <string_view>

#include "store/local_size_table.h"

namespace hone::impl {

// Whether any line is a header or a row.
bool is_local_size_file(std::string_view contents);
// Takes both forms, also as a spreadsheet saves them. Of rows with one id the first wins.
// A fifth field, Arm's batch size modifier, is ignored.
LocalSizes read_local_sizes(std::string_view contents);
LocalSizes read_local_size_file(const std::string& path);
std::string write_local_sizes(const LocalSizes& sizes, bool with_header);
// Throws unless a row can hold this id.
void check_local_size_id(std::string_view id);

}  // namespace hone::impl
