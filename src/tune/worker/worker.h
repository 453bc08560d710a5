// A builder in a process of its own, which is replaced when it dies. A crash, an exit or a hang costs one candidate.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/fork.h"
#include "tune/measure/builder.h"

namespace hone::impl {

// Says in text which builder a freshly started worker is to open.
struct Job {
  std::string kind;
  std::vector<std::string> arguments;
};

// In seconds.
struct TimeLimits {
  double run = 10, build = 6 * run;
  double reference = 0;  // What opening the job, or a check, may take beyond those.
};

class WorkerProcess;

// Where a worker waits between jobs, so that the next need not start a driver again. Threads may share it.
class IdleWorker {
 public:
  std::shared_ptr<WorkerProcess> exchange(std::shared_ptr<WorkerProcess> process);

 private:
  Mutex mutex_;
  std::shared_ptr<WorkerProcess> process_;
};

// Fails if the job cannot be opened. The result is for one thread at a time; build_all() builds on up to `threads`.
// The worker, all that it has started and all that it has put in $TMPDIR end with the result, or else with `idle`.
std::unique_ptr<Builder> isolated_builder(Job job, TimeLimits limits, int threads, IdleWorker* idle = nullptr);

// From now on, a worker is this same program with this one argument, and not the library's hone-worker.
void be_own_worker(std::string argument);

// All that a worker does. It returns an exit status only if no tuner started this process.
int serve(const std::function<std::unique_ptr<Builder>(const Job&)>& open);

}  // namespace hone::impl
