#include "tools/kernel_tuner/kernel/system_compiler.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/fail.h"
#include "base/words.h"
#include "tools/kernel_tuner/kernel/named_headers.h"
#include "tools/kernel_tuner/kernel/subprocess.h"

namespace hone::impl {
namespace {

namespace fs = std::filesystem;

// Make's syntax: a backslash continues a line or keeps a blank or a `#` in a name, and `$$` is a dollar sign.
std::vector<std::string> prerequisites_in(std::string_view listing) {
  constexpr std::string_view kTarget = "hone:";
  std::vector<std::string> names;
  for (size_t i = 0; i < listing.size(); i = std::min(listing.find('\n', i), listing.size()) + 1) {
    if (!listing.substr(i).starts_with(kTarget)) continue;
    names.emplace_back();
    for (i += kTarget.size(); i < listing.size() && listing[i] != '\n'; ++i) {
      const std::string_view pair = listing.substr(i, 2);
      const bool escaped = pair == "\\ " || pair == "\\#" || pair == "$$" || pair == "\\\n";
      if (escaped) ++i;
      if (listing[i] == '\n' || (listing[i] == ' ' && !escaped)) {
        names.emplace_back();
      } else {
        names.back() += listing[i];
      }
    }
  }
  std::erase(names, "");
  return names;
}

// A header of the same name in another of the folders may come to be read in its place.
void add_with_namesakes(const fs::path& file, const std::vector<fs::path>& folders, Paths& files) {
  files.insert(file);
  for (const fs::path& home : folders) {
    const fs::path name = file.lexically_relative(home);
    if (name.empty() || *name.begin() == "..") continue;
    for (const fs::path& folder : folders) files.insert(folder / name);
  }
}

// Those of a device compiler's options that bear on which files it reads, as the system's compiler spells them.
std::vector<std::string> preprocessor_options(const std::vector<std::string>& options) {
  constexpr auto kSpellings = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"-D", "-D"},
      {"-U", "-U"},
      {"-I", "-I"},
      {"-include", "-include"},
      {"--define-macro", "-D"},
      {"--undefine-macro", "-U"},
      {"--include-path", "-I"},
      {"--pre-include", "-include"},
  });
  std::vector<std::string> words, kept;
  for (const std::string& option : options) std::ranges::move(split(option, ' '), std::back_inserter(words));
  std::erase(words, "");
  for (size_t i = 0; i < words.size(); ++i) {
    for (const auto& [theirs, ours] : kSpellings) {
      if (!words[i].starts_with(theirs)) continue;
      std::string value = words[i].substr(theirs.size());
      if (value.empty() && i + 1 < words.size()) value = words[++i];
      kept.insert(kept.end(), {std::string(ours), value.substr(value.starts_with('=') ? 1 : 0)});
      break;
    }
  }
  return kept;
}

}  // namespace

std::vector<std::string> system_compiler(Language language) {
  const bool is_cpp = language == Language::cpp || language == Language::cuda;
  const char *key = is_cpp ? "CXX" : "CC", *given = std::getenv(key);
  const std::string command = given != nullptr && !trimmed(given).empty() ? given : is_cpp ? "c++" : "cc";
  std::vector<std::string> words = split_words(command);
  const std::optional<fs::path> program = words.empty() ? std::nullopt : find_program(words.front());
  if (!program)
    fail(Status::unsupported, "there is no {} compiler '{}'; install one, or name it in ${}", is_cpp ? "C++" : "C",
         printable(command), key);
  words.front() = *program;
  return words;
}

std::optional<Paths> files_read(const Order& order, const std::string& listing) {
  const std::vector<std::string> names = prerequisites_in(listing);
  if (names.empty()) return std::nullopt;
  std::error_code ignored;
  Paths files;
  for (const std::string& name : names) {
    if (fs::path(name).filename().stem() == kUnitName) continue;
    add_with_namesakes(order.folder / name, order.kernel.include_folders, files);
    // GCC names an imported module, and not its file.
    if (name.ends_with(".c++m") || name.ends_with(".c++-module"))
      files.insert(fs::recursive_directory_iterator(order.folder / "gcm.cache", ignored), {});
  }
  for (const std::string& option : order.options) {
    const fs::path named = order.folder / option.substr(option.find_last_of("@=,") + 1);
    if (fs::is_regular_file(named, ignored)) files.insert(named);
  }
  return files;
}

std::optional<Paths> files_read_on_device(const Order& order, const std::vector<std::string>& macros) {
  const std::vector<std::string> options = preprocessor_options(order.options);
  if (order.source.find("include") == std::string::npos && std::ranges::count(options, "-include") == 0) return Paths();
  std::vector<std::string> command;
  try {
    command = system_compiler(order.kernel.language);
  } catch (const Error&) {
    return std::nullopt;
  }
  // These compilers also look in the current folder. With -MG, a header that only they have is listed by its name.
  std::vector<fs::path> folders = order.kernel.include_folders;
  const fs::path current = folders.emplace_back(fs::current_path());
  const ScratchFolder scratch;
  const fs::path unit =
      scratch.write(std::string(kUnitName) + (order.kernel.language == Language::cuda ? ".cc" : ".c"), order.source);
  command.insert(command.end(), {"-M", "-MG", "-nostdinc", "-undef", "-w", unit});
  command.insert(command.end(), kListingOptions.begin(), kListingOptions.end());
  for (const std::string& macro : macros) command.push_back("-D" + macro);
  command.insert(command.end(), options.begin(), options.end());
  for (const fs::path& folder : folders) command.push_back("-I" + folder.string());
  const std::vector<std::string> names = prerequisites_in(run_program(command, current, scratch).output);
  if (names.empty()) return std::nullopt;
  std::string text;
  for (size_t i = 0; i + 1 < options.size(); i += 2) {
    if (options[i] == "-D") text += "#define " + options[i + 1] + '\n';
    if (options[i] == "-include") text += "#include \"" + options[i + 1] + "\"\n";
    if (options[i] == "-I") folders.push_back(current / options[i + 1]);
  }
  std::optional<Paths> named = named_headers(text + order.source, folders);
  if (!named) return std::nullopt;
  Paths files = std::move(*named);
  for (const std::string& name : names) {
    if (name != unit) add_with_namesakes(current / name, folders, files);
  }
  return files;
}

}  // namespace hone::impl
