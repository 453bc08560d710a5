#include "tune/worker/process.h"

#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <thread>

#include "base/affinity.h"
#include "base/cancellation.h"
#include "base/fail.h"
#include "base/installation.h"
#include "base/stopwatch.h"
#include "tune/worker/worker.h"

namespace hone::impl {
namespace {

std::string own_argument;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

[[noreturn]] void cannot_start(std::string_view step, int error) {
  throw BuilderFailure(error == ENOMEM ? Status::out_of_memory : Status::unsupported,
                       fmt::format("a worker process cannot be started: {}: {}", step, std::strerror(error)));
}

std::string worker_program() {
  if (!own_argument.empty()) return "/proc/self/exe";
  const auto path = installed_file("hone-worker");
  if (!path) fail(Status::unsupported, "isolation needs the program hone-worker beside libhone.so, and it is missing");
  return *path;
}

std::vector<std::string> environment_with(const std::string& folder) {
  const std::vector<std::string> names{"TMPDIR=", kWorkerFolderVariable + std::string("=")};
  std::vector<std::string> variables{names[0] + folder, names[1] + folder};
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view variable = *each;
    if (!variable.starts_with(names[0]) && !variable.starts_with(names[1])) variables.emplace_back(variable);
  }
  return variables;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& each) { return each.data(); });
  return pointers;
}

// What a kernel prints goes to standard error, so that it cannot spoil the tuner's output. Returns an errno.
int spawn(pid_t& id, const std::string& program, const std::string& folder, int socket) {
  std::vector<std::string> words{"hone-worker", own_argument}, variables = environment_with(folder);
  const std::vector<char*> arguments = pointers_to(words), environment = pointers_to(variables);
  const Unpinned unpinned;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> owner(
      &files, posix_spawn_file_actions_destroy);
  if (posix_spawn_file_actions_adddup2(&files, socket, kWorkersSocket) != 0 ||
      posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) != 0 ||
      posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO) != 0)
    return ENOMEM;
  sigset_t all, none;
  sigfillset(&all);
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  const int error = posix_spawn(&id, program.c_str(), &files, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  return error;
}

}  // namespace

void be_own_worker(std::string argument) { own_argument = std::move(argument); }

std::shared_ptr<WorkerProcess> IdleWorker::exchange(std::shared_ptr<WorkerProcess> process) {
  const std::lock_guard lock(mutex_);
  process.swap(process_);
  return process && process->is_inherited() ? nullptr : process;
}

WorkerProcess::WorkerProcess() {
  try {
    start();
  } catch (...) {
    end();
    throw;
  }
}

WorkerProcess::~WorkerProcess() { end(); }

void WorkerProcess::start() {
  const std::string program = worker_program();
  std::error_code missing;
  const std::filesystem::path temporary = std::filesystem::temp_directory_path(missing);
  if (missing) cannot_start("the temporary folder", missing.value());
  std::string folder = std::filesystem::absolute(temporary / "hone-worker-XXXXXX");
  if (mkdtemp(folder.data()) == nullptr) cannot_start(folder, errno);
  folder_ = std::move(folder);
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) cannot_start("socketpair", errno);
  channel_.emplace(sockets[0]);
  const Channel workers_end(sockets[1]);
  pid_t id = 0;
  if (const int error = spawn(id, program, folder_, sockets[1]); error != 0) cannot_start(program, error);
  id_ = id;
}

void WorkerProcess::end() noexcept {
  if (is_inherited()) return;
  // The worker is reaped only now, so its number cannot have passed to another process.
  if (id_ > 0 && kill(-id_, SIGKILL) == 0) {
    while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
  // Unlike std::filesystem, this cannot throw when memory is short.
  const auto remove_entry = [](const char* path, const struct stat*, int, FTW*) { return std::remove(path), 0; };
  constexpr int kOpenFolders = 8;
  if (!folder_.empty() && rmdir(folder_.c_str()) != 0)
    nftw(folder_.c_str(), remove_entry, kOpenFolders, FTW_DEPTH | FTW_PHYS);
}

std::optional<std::string> WorkerProcess::fate() const {
  siginfo_t info{};
  if (waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return "its process died";  // SIGCHLD is ignored.
  if (info.si_pid == 0) return std::nullopt;
  if (info.si_code == CLD_EXITED) return fmt::format("its process exited with status {}", info.si_status);
  return fmt::format("its process was killed by signal {} ({})", info.si_status, strsignal(info.si_status));
}

std::optional<Fields> WorkerProcess::receive(double seconds) {
  // A child of the worker may keep the socket open, so the process is looked at too.
  constexpr double kGlance = 0.1, kLongestDeath = 5;
  std::optional<Fields> message;
  const Stopwatch watch;
  while (!(message = channel_->receive(std::min(kGlance, seconds - watch.seconds()))) && !fate()) {
    if (watch.seconds() >= seconds) return std::nullopt;
    throw_if_cancelled();
  }
  if (message && !message->empty()) return message;
  for (const Stopwatch dying; !fate() && dying.seconds() < kLongestDeath;)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  throw CandidateFailure(Outcome::crashed, fate().value_or("it broke its process's line to the tuner"));
}

}  // namespace hone::impl
