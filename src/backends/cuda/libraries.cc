#include "backends/cuda/libraries.h"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>

#include "base/words.h"

namespace hone::impl::cuda {
namespace {

void add_prefixes(const std::string& folders, std::vector<std::string>& prefixes) {
  std::error_code ignored;
  const bool is_one = std::filesystem::is_directory(folders, ignored);
  for (const std::string& folder : is_one ? std::vector{folders} : split(folders, ':')) {
    if (!folder.empty()) prefixes.push_back(folder + '/');
  }
}

}  // namespace

Library open_library(const std::string& folders, const std::vector<std::string>& names, std::string_view advice) {
  std::vector<std::string> prefixes, paths;
  add_prefixes(folders, prefixes);
  if (const char* more = std::getenv("HONE_CUDA_PATH")) add_prefixes(more, prefixes);
  prefixes.insert(prefixes.end(), {"", "/usr/local/cuda/lib64/"});
  for (const std::string& prefix : prefixes) {
    for (const std::string& name : names) paths.push_back(prefix + name);
  }
  // The error names the first path, and a file that is there but does not load says more than one that is not.
  std::error_code ignored;
  const auto is_missing = [&](const std::string& path) {
    return path.find('/') != std::string::npos && !std::filesystem::exists(path, ignored);
  };
  std::erase_if(paths, is_missing);
  return {paths, advice};
}

Library open_toolkit_library(const std::string& folders, std::string_view stem, int newest, std::string_view product) {
  std::vector<std::string> names;
  for (int major = newest; major >= kOldestToolkit; --major) names.push_back(fmt::format("lib{}.so.{}", stem, major));
  const std::string why =
      newest < kNewestToolkit ? fmt::format(" {}, as this driver or GPU can use no later one", newest) : "";
  return open_library(folders, names,
                      fmt::format("install {}{}, or name its folder with cuda_libraries=PATH", product, why));
}

}  // namespace hone::impl::cuda
