// A worker, as its tuner sees it. It has a session and a temporary folder of its own, and both end with this object.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/fork.h"
#include "base/process.h"
#include "tune/worker/channel.h"

namespace hone::impl {

class WorkerProcess {
 public:
  WorkerProcess();
  ~WorkerProcess();
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;

  // A forked child must leave its parent's worker alone.
  bool is_inherited() const { return origin_.is_inherited(); }
  void send(const Fields& message) const { channel_->send(message); }
  // Nothing if the time runs out. Throws a CandidateFailure that says how the worker died, if it has.
  std::optional<Fields> receive(double seconds);

 private:
  void start();
  void end() noexcept;

  std::string folder_;
  std::optional<Channel> channel_;
  std::unique_ptr<ChildProcess> process_;
  Origin origin_;
};

// Names the temporary folder to a worker, which removes it if the tuner dies first.
inline constexpr const char* kWorkerFolderVariable = "HONE_WORKER_FOLDER";

}  // namespace hone::impl
