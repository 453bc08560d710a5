#include "base/installation.h"

#include <dlfcn.h>

#include <cstring>

#include "base/once.h"

namespace hone::impl {
namespace {

// The file that holds this code. For a program it is named as it was called, which may be by no path.
const std::filesystem::path& own_file() {
  return made_once([] {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&installed_file), &self);
    std::error_code ignored;
    const bool is_path = self.dli_fname != nullptr && std::strchr(self.dli_fname, '/') != nullptr;
    return is_path ? std::filesystem::canonical(self.dli_fname, ignored) : std::filesystem::path();
  });
}

// A relative path must be resolved before the program changes its folder.
[[maybe_unused]] const std::filesystem::path& own_file_at_start = own_file();

}  // namespace

std::optional<std::filesystem::path> installed_file(std::string_view name) {
  std::error_code ignored;
  for (const std::filesystem::path& file : {own_file(), std::filesystem::canonical("/proc/self/exe", ignored)}) {
    // Beside the library; from an installed program; from one in the build tree.
    for (const char* folder : {".", HONE_LIBRARY_FOLDER, "../lib"}) {
      const std::filesystem::path path = file.parent_path() / folder / name;
      if (path.is_absolute() && std::filesystem::exists(path, ignored)) return path.lexically_normal();
    }
  }
  return std::nullopt;
}

}  // namespace hone::impl
