// What cutlass_profiler prints: a block of "Arguments:" for each kernel, and a table of CSV, which --output also saves.
#pragma once

#include "tools/formats/lists/reading.h"

namespace hone::impl::lists {

bool starts_profiler_output(std::string_view line);
// Adds each problem once, however many kernels ran it.
void read_profiler_output(const Source& source, Reading& reading);

}  // namespace hone::impl::lists
