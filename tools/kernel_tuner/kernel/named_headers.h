// The headers that a source could include, whichever macros its compiler predefines.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/custom/dependencies.h"

namespace hone::impl {

// Each path that a directive may mean by "NAME" or <NAME>, under any condition, in the source and in those files in
// turn. Nothing if a macro names a header and macros could piece its name together.
std::optional<Paths> named_headers(const std::string& source, const std::vector<std::filesystem::path>& folders);

}  // namespace hone::impl
