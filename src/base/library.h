// A shared library that is opened at run time, so that hone loads without it.
#pragma once

#include <string>
#include <vector>

namespace hone::impl {

// It is never closed: drivers leave threads and exit handlers behind. Every failure is a Status::unsupported.
class Library {
 public:
  // Opens the first of `paths` that loads. `advice` ends the message if none does.
  Library(const std::vector<std::string>& paths, std::string_view advice);

  // Where it was found.
  const std::string& path() const { return path_; }
  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }
  bool has(const char* name) const;

 private:
  void* symbol(const char* name) const;

  void* handle_ = nullptr;
  std::string path_;
};

#define HONE_QUOTE(name) #name
// Declares a member of a struct whose `library` comes first. A name that its header redefines is looked up as
// redefined.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the name is being declared.
#define HONE_FUNCTION(name) decltype(&::name) name = library.function<decltype(::name)>(HONE_QUOTE(name))

}  // namespace hone::impl
