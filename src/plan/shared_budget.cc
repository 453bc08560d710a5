#include "plan/shared_budget.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace hone::impl {
namespace {

// Those that were not timed are taken to run at the pace of the others.
std::vector<double> weights_of(std::span<const Workload> workloads, std::span<const StepResult> results) {
  double seconds = 1e-12, flops = 1;
  for (size_t i = 0; i < workloads.size(); ++i) {
    seconds += results[i].seconds;
    flops += results[i].seconds > 0 ? workloads[i].flops : 0;
  }
  std::vector<double> weights;
  for (size_t i = 0; i < workloads.size(); ++i) {
    const double time = results[i].seconds > 0 ? results[i].seconds : (1 + workloads[i].flops) * seconds / flops;
    weights.push_back(time * double(workloads[i].count));
  }
  return weights;
}

}  // namespace

void share_budget(std::span<const Workload> workloads, bool resumable, const std::function<double()>& left,
                  const std::function<StepResult(const TuningStep&)>& tune) {
  constexpr double kForGlances = 0.3;
  constexpr int kDeals = 3;
  std::vector<StepResult> results(workloads.size(), {0, false});
  std::vector<size_t> open(workloads.size());
  std::iota(open.begin(), open.end(), 0);
  std::vector<double> weights;
  const auto weigh = [&] {
    weights = weights_of(workloads, results);
    std::erase_if(open, [&](size_t i) { return results[i].finished; });
    std::ranges::stable_sort(open, std::greater(), [&](size_t i) { return weights[i]; });
  };
  weigh();
  const double kept = left() * (1 - kForGlances);
  for (const size_t i : open) results[i] = tune({i, std::max(0.0, left() - kept), true});
  for (int deal = 0; deal < (resumable ? kDeals : 1); ++deal) {
    weigh();
    double rest = 0;
    for (const size_t i : open) rest += weights[i];
    for (const size_t i : open) {
      if (left() <= 0) return;
      results[i] = tune({i, left() * weights[i] / std::max(rest, weights[i]), false});
      rest -= weights[i];
    }
  }
}

bool is_resumable(const Options& options) {
  return options.mode == Mode::tune && options.stable_wins == 1 && !options.max_plans;
}

double overtime_of_step(const Options& options, const Hooks& hooks, double spent, double share) {
  const double budget = options.budget.value();
  return budget + hooks.overtime.value_or(overtime_for(budget)) - spent - share;
}

bool tune_within_budget(std::span<const Problem> problems, const Options& options, const Hooks& hooks,
                        const std::function<StepResult(size_t, const Options&, const Hooks&)>& tune) {
  const Stopwatch watch;
  const auto interrupted = [&] { return hooks.interrupted && hooks.interrupted(); };
  std::vector<StepResult> results(problems.size(), {0, false});
  if (options.budget && problems.size() > 1) {
    std::vector<Workload> workloads;
    workloads.reserve(problems.size());
    for (const Problem& problem : problems) workloads.push_back({problem.flops(), problem.count});
    const auto left = [&] { return interrupted() ? 0 : *options.budget - watch.seconds(); };
    Options own = options;
    Hooks own_hooks = hooks;
    share_budget(workloads, is_resumable(options), left, [&](const TuningStep& step) {
      if (interrupted()) return StepResult{0, true};
      own.budget = step.budget;
      own_hooks.glance = step.glance;
      own_hooks.overtime = overtime_of_step(options, hooks, watch.seconds(), step.budget);
      return results[step.problem] = tune(step.problem, own, own_hooks);
    });
  } else {
    for (size_t i = 0; i < problems.size() && !interrupted(); ++i) results[i] = tune(i, options, hooks);
  }
  return std::ranges::all_of(results, &StepResult::finished);
}

}  // namespace hone::impl
