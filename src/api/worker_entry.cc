#include "api/worker_entry.h"

#include "api/module_builder.h"
#include "plan/problem_builder.h"

int hone_internal_worker() {
  namespace impl = hone::impl;
  return impl::serve([](const impl::Job& job) {
    return job.kind == impl::kModuleJob ? impl::load_module(job.arguments.at(0)) : impl::open_problem_job(job);
  });
}
