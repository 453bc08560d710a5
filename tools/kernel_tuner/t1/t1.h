// T1, the format in which tuners exchange problems, as docs/kernels.md describes it. Every error names a JSON path.
#pragma once

#include <filesystem>
#include <string>

#include "tools/kernel_tuner/kernel/specification.h"

namespace hone::impl {

// `baseline`, unless it is empty, replaces the document's: "none", "default", or a tag
// such as "a=1,b=2" or a part of one. No source is opened.
Specification read_t1(const std::string& text, const std::filesystem::path& folder, const std::string& baseline);

// The document with another ProblemSize, such as "512x256".
std::string with_problem_size(const std::string& text, const std::string& size);

}  // namespace hone::impl
