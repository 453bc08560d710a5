// The log that a program prints under ONEDNN_VERBOSE, from oneDNN 1.0 on.
#pragma once

#include "tools/formats/lists/reading.h"

namespace hone::impl::lists {

bool is_onednn_verbose_line(std::string_view line);
// Adds each problem once, with the count of its runs.
void read_onednn_verbose(const Source& source, Reading& reading);

}  // namespace hone::impl::lists
