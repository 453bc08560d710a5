// The candidates of a convolution or matrix product, as the measurer needs them: in this process, or in a worker.
#pragma once

#include <memory>
#include <string>

#include "plan/context.h"
#include "tune/search/catalogue.h"
#include "tune/worker/worker.h"

namespace hone::impl {

// All arguments must outlive the result. `callers` are tensors to time on, or null.
std::unique_ptr<Builder> problem_builder(Context& context, const Problem& problem, const Options& options,
                                         const Catalogue& catalogue, const Launch* callers);

// In a worker: opens the job that problem_builder() has sent.
inline constexpr std::string_view kProblemJob = "problem";
std::unique_ptr<Builder> open_problem_job(const Job& job);

}  // namespace hone::impl
