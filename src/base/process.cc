#include "base/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <memory>
#include <string_view>
#include <system_error>

#include "base/affinity.h"

namespace hone::impl {
namespace {

void check_spawn(int error) {
  if (error != 0) throw std::system_error(error, std::generic_category());
}

// As exec takes them: with a null pointer at the end.
std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& each) { return each.data(); });
  return pointers;
}

std::vector<std::string> environment_with(const std::vector<std::string>& replacements) {
  std::vector<std::string> variables = replacements;
  for (char** each = environ; each != nullptr && *each != nullptr; ++each) {
    const std::string_view variable = *each;
    const auto replaces = [&](std::string_view other) {
      return variable.starts_with(other.substr(0, other.find('=') + 1));
    };
    if (std::ranges::none_of(replacements, replaces)) variables.emplace_back(variable);
  }
  return variables;
}

void add_file_actions(posix_spawn_file_actions_t& files, const ProcessSpec& spec) {
  const auto redirect = [&](int stream, const std::string& path) {
    if (path.empty()) return;
    check_spawn(posix_spawn_file_actions_addopen(&files, stream, path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600));
  };
  for (const auto& [from, to] : spec.descriptors) check_spawn(posix_spawn_file_actions_adddup2(&files, from, to));
  check_spawn(posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0));
  redirect(STDOUT_FILENO, spec.output_file);
  redirect(STDERR_FILENO, spec.error_file);
  if (!spec.folder.empty()) check_spawn(posix_spawn_file_actions_addchdir_np(&files, spec.folder.c_str()));
}

void ask_for_own_session(posix_spawnattr_t& attributes) {
  sigset_t all, none;
  sigfillset(&all);
  sigemptyset(&none);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
}

// It leaves the process unreaped, so that its id cannot pass to another while a ChildProcess holds it.
std::optional<ExitStatus> status_of_child(pid_t id, int flags) {
  siginfo_t info{};
  while (waitid(P_PID, id, &info, WEXITED | WNOWAIT | flags) != 0) {
    if (errno != EINTR) return ExitStatus{};
  }
  if (info.si_pid == 0) return std::nullopt;
  return ExitStatus{info.si_code == CLD_EXITED ? ExitStatus::Kind::exited : ExitStatus::Kind::killed, info.si_status};
}

}  // namespace

std::string ExitStatus::text() const {
  if (kind == Kind::exited) return fmt::format("exited with status {}", number);
  return kind == Kind::killed ? fmt::format("was killed by signal {} ({})", number, strsignal(number)) : "died";
}

ChildProcess::ChildProcess(const ProcessSpec& spec) : own_session_(spec.own_session) {
  std::vector<std::string> words = spec.arguments, variables = environment_with(spec.variables);
  const std::vector<char*> arguments = pointers_to(words), environment = pointers_to(variables);
  const Unpinned unpinned;
  posix_spawn_file_actions_t files;
  check_spawn(posix_spawn_file_actions_init(&files));
  const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> owner(
      &files, posix_spawn_file_actions_destroy);
  add_file_actions(files, spec);
  posix_spawnattr_t attributes;
  check_spawn(posix_spawnattr_init(&attributes));
  if (own_session_) ask_for_own_session(attributes);
  const int error = posix_spawn(&id_, spec.program.c_str(), &files, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  check_spawn(error);
}

ChildProcess::~ChildProcess() {
  if (origin_.is_inherited()) return;
  // A session's other processes may outlive its leader.
  const bool must_kill = own_session_ || !poll();
  if (must_kill && kill(own_session_ ? -id_ : id_, SIGKILL) != 0)
    return;  // It is gone, or waiting could take for ever.
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::optional<ExitStatus> ChildProcess::poll() const { return status_of_child(id_, WNOHANG); }

ExitStatus ChildProcess::wait() const { return status_of_child(id_, 0).value_or(ExitStatus{}); }

}  // namespace hone::impl
