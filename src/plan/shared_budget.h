// One budget for many problems: the time goes to those with the most to gain.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "plan/planner.h"

namespace hone::impl {

struct Workload {
  double flops;
  int64_t count;
};

struct TuningStep {
  size_t problem;
  double budget;
  bool glance;  // One working candidate is enough.
};

struct StepResult {
  double seconds;  // Of the best plan so far; 0 if none was timed.
  bool finished;   // More time would change nothing.
};

// First one candidate of each problem is timed, within 30% of the budget. The rest is shared in proportion to count
// times that time, the heaviest problem first, and what some leave unused is shared again. Each problem gets at least
// one step. `left` gives the seconds that remain. Without `resumable`, a second step would start anew, so the rest is
// shared only once.
void share_budget(std::span<const Workload> workloads, bool resumable, const std::function<double()>& left,
                  const std::function<StepResult(const TuningStep&)>& tune);

// Whether a second tuning with these options goes on from where the first stopped.
bool is_resumable(const Options& options);

// The overtime of a step that gets `share` seconds of the options' budget, of which `spent` are gone. Work that is
// abandoned is lost, so only the end of the whole budget cuts a step short.
double overtime_of_step(const Options& options, const Hooks& hooks, double spent, double share);

// Calls `tune` for each problem, with the options and hooks of one step. Without a budget that is once each. It stops
// at an interrupt. Returns whether more time would change nothing.
bool tune_within_budget(std::span<const Problem> problems, const Options& options, const Hooks& hooks,
                        const std::function<StepResult(size_t problem, const Options&, const Hooks&)>& tune);

}  // namespace hone::impl
