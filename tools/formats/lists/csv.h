// Tables whose header holds the keys of problem text.
#pragma once

#include "tools/formats/lists/reading.h"

namespace hone::impl::lists {

// The index of the header among the lines, if there is one.
std::optional<size_t> csv_header_line(const Source& source);
void read_csv(const Source& source, Reading& reading);

}  // namespace hone::impl::lists
