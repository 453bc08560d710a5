// The worker's side of the channel.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <filesystem>
#include <map>
#include <thread>

#include "base/fail.h"
#include "base/parallel.h"
#include "tune/measure/device_lock.h"
#include "tune/worker/process.h"
#include "tune/worker/worker.h"

namespace hone::impl {
namespace {

using Open = std::function<std::unique_ptr<Builder>(const Job&)>;

class Server {
 public:
  Server(Channel& channel, Open open) : channel_(channel), open_(std::move(open)) {}

  void answer(const Fields& request) {
    const std::string& verb = request.front();
    if (verb == "open") return open({request.at(1), {request.begin() + 2, request.end()}});
    if (verb == "build") return build(request);
    if (verb == "check" || verb == "sample") return run(*runners_.at(request.at(1)), verb == "check");
    if (verb == "drop") runners_.erase(request.at(1));
    if (verb == "hand_over") hand_over(request.at(1));
    if (verb == "close") builder_.reset();
    send({"done"});
  }

 private:
  void send(const Fields& message) {
    const std::lock_guard lock(mutex_);
    std::fflush(stdout);  // The worker is killed when it is no longer needed, and would lose what kernels printed.
    channel_.send(message);
  }

  void open(const Job& job) {
    try {
      builder_ = open_(job);
      send({"done"});
    } catch (const std::exception& error) {
      const auto* own = dynamic_cast<const Error*>(&error);
      send({"error", std::to_string(int(own != nullptr ? own->code() : Status::internal_error)), error.what()});
    }
  }

  void build(const Fields& request) {
    in_parallel(std::stoi(request.at(1)), std::ssize(request) / 2 - 1, [&](int64_t i) {
      const std::string& id = request[2 + 2 * i];
      send({"started", id});
      Entry entry = builder_->try_build(request[3 + 2 * i]);
      if (const std::lock_guard lock(mutex_); entry.runner) runners_[id] = std::move(entry.runner);
      send({"result", id, to_cbor(fields_of(entry.result)), entry.result.version});
    });
  }

  // If this fails, the tuner only has to compile for itself.
  void hand_over(const std::string& tag) {
    Measurement ignored;
    attempt(ignored, Outcome::build_failed, [&] { builder_->hand_over(tag); });
  }

  void run(Runner& runner, bool check) {
    Measurement result{.tag = "", .outcome = Outcome::ok};
    bool certain = false;
    const bool ran = attempt(result, Outcome::run_failed, [&] {
      const Verdict verdict = check ? runner.check() : Verdict{};
      result.message = verdict.fault;
      result.error = verdict.error;
      certain = verdict.certain;
      result.seconds = check ? 0 : runner.sample();
    });
    send({"result", to_cbor(fields_of(result)), certain ? "1" : "0", ran || builder_->healthy() ? "1" : "0"});
  }

  Channel& channel_;
  const Open open_;
  std::mutex mutex_;
  std::unique_ptr<Builder> builder_;
  std::map<std::string, std::unique_ptr<Runner>> runners_;
};

// The process group holds the worker and whatever it has started.
[[noreturn]] void clean_up_and_die(const std::string& folder) {
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
  kill(0, SIGKILL);
  std::abort();
}

}  // namespace

int serve(const Open& open) {
  const char* variable = std::getenv(kWorkerFolderVariable);
  const int socket = fcntl(kWorkersSocket, F_DUPFD_CLOEXEC, kWorkersSocket + 1);
  if (variable == nullptr || socket < 0 || getsid(0) != getpid()) {
    fmt::print(stderr, "hone: a worker is started by a tuner, not by hand\n");
    return 2;
  }
  const std::string folder = variable;
  unsetenv(kWorkerFolderVariable);
  close(kWorkersSocket);
  prctl(PR_SET_NAME, "hone-worker");
  const rlimit no_core_files{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  DeviceLock::exempt_this_thread();
  Channel channel(socket);
  // A thread of its own, as the others may hang in a kernel when the tuner dies.
  std::thread([&] {
    channel.wait_until_hung_up();
    clean_up_and_die(folder);
  }).detach();
  for (Server server(channel, open);;) {
    const Fields request = channel.receive(HUGE_VAL).value_or(Fields{});
    if (request.empty()) clean_up_and_die(folder);
    server.answer(request);
  }
}

}  // namespace hone::impl
