// Where NVIDIA's libraries are looked for.
#pragma once

#include <string>
#include <vector>

#include "base/fail.h"
#include "base/library.h"

namespace hone::impl::cuda {

// The major versions of the toolkit whose libraries hone can call.
constexpr int kOldestToolkit = 12, kNewestToolkit = 13;

// Opens the first of `names` that there is: in `folder`, if that is given, or where the loader or the toolkit has it.
inline Library open_library(const std::string& folder, const std::vector<std::string>& names, std::string_view advice) {
  std::vector<std::string> paths;
  for (const std::string& prefix : {folder + '/', std::string(), std::string("/usr/local/cuda/lib64/")}) {
    for (const std::string& name : names) {
      if (prefix != "/") paths.push_back(prefix + name);
    }
  }
  return {paths, advice};
}

// Opens lib`stem`.so of the toolkit `newest`, or else of an older one. `product` is its name for the user.
inline Library open_toolkit_library(const std::string& folder, std::string_view stem, int newest,
                                    std::string_view product) {
  std::vector<std::string> names;
  for (int major = newest; major >= kOldestToolkit; --major) names.push_back(fmt::format("lib{}.so.{}", stem, major));
  const std::string why =
      newest < kNewestToolkit ? fmt::format(" {}, as this driver or GPU can use no later one", newest) : "";
  return open_library(folder, names,
                      fmt::format("install {}{}, or name its folder with cuda_libraries=PATH", product, why));
}

}  // namespace hone::impl::cuda
