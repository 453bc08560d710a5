// Command lines of cutlass_profiler.
//
// The operations are Gemm, Conv2d and Conv3d, with the profiler's default sizes, so a convolution has a padding of 1.
// Sweeps (start:end:step) and comma lists multiply out into problems of one size each. The result has the type and the
// layout of --D, or else of --C. Where the profiler would try every kernel, hone's own default is taken: f32,
// row-major, nhwc and fprop. Of --kernels, only the operation and the direction are read.
#pragma once

#include "tools/formats/lists/reading.h"
#include "tools/formats/lists/shell.h"

namespace hone::impl::lists {

// If the words are such a command, the index of its first flag.
std::optional<size_t> profiler_arguments(Words words);
void read_profiler_command(const std::string& place, Words arguments, Reading& reading);
// Whether a flag, without its dashes, says something about the problem and not about a kernel or the run.
bool is_profiler_problem_flag(std::string_view flag);

}  // namespace hone::impl::lists
