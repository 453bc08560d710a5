// Scripts and logs, which may hold the commands and the output of several tools among any other text.
//
// A command may follow a prompt or a log's prefix, go on over several lines, stand in quotes or in a table's cell, and
// have a variable for its program. No shell is run, so a variable in place of a size is an error. A table or a bare
// problem among the commands is left out with a warning.
//
// A command and what it printed give each problem once:
//
// - benchdnn: the problems of the commands, and any others that `__REPRO:`, `run:` and `perf,` lines state. Those lines
//   also stand in for a batch file that is not there.
// - MIOpenDriver: the problems of the commands. The driver's echo of a command adds nothing, and neither does the
//   search that the library logs before a run. `stats:` lines lack most sizes, and are not read.
// - cutlass_profiler: the problems of the commands. A file without any gives those of its results (profiler_output.h).
#pragma once

#include "tools/formats/lists/reading.h"

namespace hone::impl::lists {

// Whether such a command or output starts in one of the first `count` lines.
bool has_log_line(const Source& source, size_t count);
void read_log(const Source& source, Reading& reading);

}  // namespace hone::impl::lists
