// hone's own lists: problem text, one problem a line.
#pragma once

#include "tools/formats/lists/reading.h"

namespace hone::impl::lists {

// conv, gemm or attention, in any case.
bool is_operation(std::string_view word);
bool is_problem_line(std::string_view line);
// A `key=value` word made plain(), but for the value of `name`.
std::string plain_word(std::string_view word);

void read_problem_list(const Source& source, Reading& reading);

}  // namespace hone::impl::lists
