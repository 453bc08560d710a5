#include "tools/kernel_tuner/kernel/subprocess.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <system_error>

#include "base/fail.h"
#include "base/process.h"
#include "base/words.h"

namespace hone::impl {

namespace fs = std::filesystem;

namespace {

std::string start_of_file(const fs::path& path) {
  constexpr uintmax_t kMostBytes = 1 << 24;
  std::error_code ignored;
  std::string text(std::min(fs::file_size(path, ignored), kMostBytes), '\0');
  text.resize(std::ifstream(path).read(text.data(), std::ssize(text)).gcount());
  return text;
}

}  // namespace

ScratchFolder::ScratchFolder() {
  std::string path = fs::absolute(fs::temp_directory_path() / "hone-kernel-XXXXXX");
  if (mkdtemp(path.data()) == nullptr) fail(Status::device_error, "cannot make {}: {}", path, std::strerror(errno));
  path_ = path;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path ScratchFolder::write(const std::string& name, const std::string& contents) const {
  fs::path file = path_ / name;
  if (!(std::ofstream(file) << contents << std::flush)) fail(Status::device_error, "cannot write {}", file.string());
  return file;
}

std::optional<fs::path> find_program(const std::string& name) {
  const char* folders = name.find('/') != std::string::npos ? "" : std::getenv("PATH");
  for (const std::string& folder : split(folders != nullptr ? folders : "/usr/bin:/bin", ':')) {
    const fs::path path = fs::path(folder) / name;
    std::error_code ignored;
    if (fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0) return fs::absolute(path);
  }
  return std::nullopt;
}

ProgramResult run_program(const std::vector<std::string>& words, const fs::path& folder, const ScratchFolder& scratch) {
  const fs::path output = scratch.path() / "output", errors = scratch.path() / "errors";
  ExitStatus status;
  try {
    status = ChildProcess({.program = words.front(),
                           .arguments = words,
                           .folder = folder,
                           .output_file = output,
                           .error_file = errors})
                 .wait();
  } catch (const std::system_error& error) {
    return {"cannot be started: " + error.code().message(), "", ""};
  }
  // Where the status is unknown, a failure shows later, by the files that are missing.
  const bool killed = status.kind == ExitStatus::Kind::killed;
  return {killed || status.number != 0 ? status.text() : "", start_of_file(output), start_of_file(errors), killed};
}

}  // namespace hone::impl
