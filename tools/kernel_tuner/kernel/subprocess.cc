#include "tools/kernel_tuner/kernel/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "base/fail.h"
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

Ending run_program(std::vector<std::string> words, const fs::path& folder, const ScratchFolder& scratch) {
  const fs::path output = scratch.path() / "output", errors = scratch.path() / "errors";
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addchdir_np(&files, folder.c_str());
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, errors.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child = 0;
  const int error = posix_spawn(&child, pointers[0], &files, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return {fmt::format("cannot be started: {}", std::strerror(error)), "", ""};
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  Ending ending{"", start_of_file(output), start_of_file(errors)};
  if (WIFSIGNALED(status)) {
    ending.failure = fmt::format("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
    ending.killed = true;
  } else if (WEXITSTATUS(status) != 0) {
    ending.failure = fmt::format("exited with status {}", WEXITSTATUS(status));
  }
  return ending;
}

}  // namespace hone::impl
