#include "base/library.h"

#include <dlfcn.h>
#include <link.h>

#include "base/fail.h"
#include "base/words.h"

namespace hone::impl {

Library::Library(const std::vector<std::string>& paths, std::string_view advice) {
  std::string first_error;
  for (const std::string& path : paths) {
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) {
      const link_map* map = nullptr;
      path_ = dlinfo(handle_, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : path;
      return;
    }
    if (first_error.empty()) first_error = dlerror();
  }
  fail(Status::unsupported, "{}; {}", printable(first_error, 400), advice);
}

bool Library::has(const char* name) const { return dlsym(handle_, name) != nullptr; }

void* Library::symbol(const char* name) const {
  void* found = dlsym(handle_, name);
  if (found == nullptr) fail(Status::unsupported, "{} lacks the function {}", printable(path_, 400), name);
  return found;
}

}  // namespace hone::impl
