#include "tune/worker/process.h"

#include <ftw.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <thread>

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
  try {
    // What a kernel prints goes to standard error, so that it cannot spoil the tuner's output.
    process_ = std::make_unique<ChildProcess>(
        ProcessSpec{.program = program,
                    .arguments = {"hone-worker", own_argument},
                    .variables = {"TMPDIR=" + folder_, kWorkerFolderVariable + ('=' + folder_)},
                    .descriptors = {{sockets[1], kWorkersSocket}, {STDERR_FILENO, STDOUT_FILENO}},
                    .own_session = true});
  } catch (const std::system_error& error) {
    cannot_start(program, error.code().value());
  }
}

void WorkerProcess::end() noexcept {
  if (is_inherited()) return;
  process_.reset();
  // Unlike std::filesystem, this cannot throw when memory is short.
  const auto remove_entry = [](const char* path, const struct stat*, int, FTW*) { return std::remove(path), 0; };
  constexpr int kOpenFolders = 8;
  if (!folder_.empty() && rmdir(folder_.c_str()) != 0)
    nftw(folder_.c_str(), remove_entry, kOpenFolders, FTW_DEPTH | FTW_PHYS);
}

std::optional<Fields> WorkerProcess::receive(double seconds) {
  // A child of the worker may keep the socket open, so the process is looked at too.
  constexpr double kPollInterval = 0.1, kLongestDeath = 5;
  std::optional<Fields> message;
  const Stopwatch watch;
  while (!(message = channel_->receive(std::min(kPollInterval, seconds - watch.seconds()))) && !process_->poll()) {
    if (watch.seconds() >= seconds) return std::nullopt;
    throw_if_cancelled();
  }
  if (message && !message->empty()) return message;
  for (const Stopwatch dying; !process_->poll() && dying.seconds() < kLongestDeath;)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  const std::optional<ExitStatus> status = process_->poll();
  throw CandidateFailure(Outcome::crashed,
                         status ? "its process " + status->text() : "it broke its process's line to the tuner");
}

}  // namespace hone::impl
