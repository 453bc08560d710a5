// Scripts and logs, which may hold the commands and the output of several tools among any other text.
#pragma once

#include "tools/formats/lists/reading.h"

namespace hone::impl::lists {

// Whether such a command or output starts in one of the first `count` lines.
bool has_log_line(const Source& source, size_t count);
void read_log(const Source& source, Reading& reading);

}  // namespace hone::impl::lists
