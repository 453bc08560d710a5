// hone worker: the process in which the command line's candidates run. It is not for users to call.
#include "tune/worker/worker.h"

#include "plan/problem_builder.h"
#include "tools/cli/commands.h"
#include "tools/kernel_tuner/t1/kernel_job.h"

namespace hone::impl::cli {

int worker() {
  return serve([](const Job& job) -> std::unique_ptr<Builder> {
    if (job.kind == kProblemJob) return open_problem_job(job);
    if (job.kind == kKernelJob) return open_kernel_job(job);
    fail(Status::internal_error, "a worker knows no job '{}'", printable(job.kind));
  });
}

}  // namespace hone::impl::cli
