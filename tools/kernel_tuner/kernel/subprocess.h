// Finding a compiler, and running it with a scratch folder for its files.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace hone::impl {

// A new folder in $TMPDIR, which is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  // Makes or replaces a file in it, and returns that file's path.
  std::filesystem::path write(const std::string& name, const std::string& contents) const;

 private:
  std::filesystem::path path_;
};

// The absolute path of a program, which is looked for in $PATH unless its name has a slash.
std::optional<std::filesystem::path> find_program(const std::string& name);

struct ProgramResult {
  std::string failure;         // Such as "exited with status 1". Empty if it succeeded.
  std::string output, errors;  // The start of each stream.
  bool killed = false;
};

// Runs it in `folder`, and waits. The first word is the program's path. Its output passes through files in `scratch`.
ProgramResult run_program(const std::vector<std::string>& words, const std::filesystem::path& folder,
                          const ScratchFolder& scratch);

}  // namespace hone::impl
