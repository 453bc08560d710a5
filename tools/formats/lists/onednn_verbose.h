// The log that a program prints under ONEDNN_VERBOSE, from oneDNN 1.0 on.
//
//   ONEDNN_VERBOSE=1 python model.py > model.log && hone tune model.log
//
// Its convolutions, deconvolutions, matmuls and inner products are read with their types, layouts and post-ops, as
// those of benchdnn are (benchdnn.h). Other primitives are passed over. A log with no runs gives the primitives that
// were created. A layout in blocks, such as aBcd16b, is oneDNN's own choice, and becomes hone's default.
#pragma once

#include "tools/formats/lists/reading.h"

namespace hone::impl::lists {

bool is_onednn_verbose_line(std::string_view line);
// Adds each problem once, with the count of its runs.
void read_onednn_verbose(const Source& source, Reading& reading);

}  // namespace hone::impl::lists
