// Command lines of cutlass_profiler.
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
