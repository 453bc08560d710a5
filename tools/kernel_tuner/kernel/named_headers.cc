#include "tools/kernel_tuner/kernel/named_headers.h"

#include <cstdint>
#include <fstream>
#include <iterator>
#include <set>
#include <string_view>

#include "base/words.h"

namespace hone::impl {
namespace {

struct Directives {
  std::set<std::string> names;
  bool includes_by_macro = false, composes_names = false;

  // `line` is what follows the `#`.
  void add(std::string_view line) {
    constexpr size_t kNone = std::string_view::npos;
    const bool defines = line.starts_with("define"), includes = line.starts_with("include");
    if (!defines && !includes && line.find("__has_include") == kNone) return;
    const size_t first = line.find_first_of("\"</");
    if (includes && (first == kNone || line[first] == '/' || line.find('(') < first)) includes_by_macro = true;
    for (size_t i = 0; (i = line.find_first_of("\"<#", i)) != kNone; ++i) {
      if (defines && line[i] != '"') composes_names = true;
      const size_t end = line[i] == '#' ? kNone : line.find(line[i] == '<' ? '>' : '"', i + 1);
      if (end == kNone) continue;
      names.emplace(line.substr(i + 1, end - i - 1));
      if (line[i] == '"') i = end;
    }
  }

  // A comment may stand before a directive, so any `#` may begin one.
  void read(std::string text) {
    std::erase(text, '\r');
    for (size_t i = 0; (i = text.find("\\\n", i)) != std::string::npos;) text.erase(i, 2);
    for (const std::string& line : split(text, '\n')) {
      if (const size_t mark = line.find('#'); mark != std::string::npos)
        add(trimmed(std::string_view(line).substr(mark + 1)));
    }
  }
};

}  // namespace

std::optional<Paths> named_headers(const std::string& source, const std::vector<std::filesystem::path>& folders) {
  Directives directives;
  directives.read(source);
  Paths paths, opened, homes(folders.begin(), folders.end());
  // A macro of one file may be included by another, so each name is looked for beside every file.
  for (size_t count = SIZE_MAX; count != opened.size();) {
    count = opened.size();
    for (const std::filesystem::path& home : homes) {
      for (const std::string& name : directives.names) paths.insert(home / name);
    }
    for (const std::filesystem::path& path : paths) {
      std::error_code ignored;
      if (!std::filesystem::is_regular_file(path, ignored)) continue;
      if (!opened.insert(std::filesystem::canonical(path, ignored)).second) continue;
      homes.insert(path.parent_path());
      std::ifstream file(path, std::ios::binary);
      directives.read({std::istreambuf_iterator<char>(file), {}});
    }
  }
  if (directives.includes_by_macro && directives.composes_names) return std::nullopt;
  return paths;
}

}  // namespace hone::impl
