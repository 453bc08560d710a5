// Where NVIDIA's libraries are looked for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/library.h"

namespace hone::impl::cuda {

// The major versions of the toolkit whose libraries hone can call.
constexpr int kOldestToolkit = 12, kNewestToolkit = 13;

// Opens the first of `names` that there is: in `folders`, in those of $HONE_CUDA_PATH, or where the loader or the
// toolkit has it. Both are lists with colons, unless the whole text names a folder.
Library open_library(const std::string& folders, const std::vector<std::string>& names, std::string_view advice);

// Opens lib`stem`.so of the toolkit `newest`, or else of an older one. `product` is its name for the user.
Library open_toolkit_library(const std::string& folders, std::string_view stem, int newest, std::string_view product);

}  // namespace hone::impl::cuda
