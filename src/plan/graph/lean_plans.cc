#include "plan/graph/lean_plans.h"

#include <algorithm>

#include "partition/memory.h"
#include "plan/neighbours.h"

namespace hone::impl {
namespace {

// By problem: the scratch memory with which its steps stay near the most that the tensors take at any time.
std::vector<size_t> room_for_scratch(const Schedule& schedule, const ScheduleProblems& problems) {
  // Less than this is not worth any time.
  constexpr int64_t kLeastMargin = 256 << 10;
  const std::vector<int64_t> live = live_bytes_by_step(largest_blocks_of(schedule));
  const int64_t peak = std::ranges::max(live), limit = peak + std::max(peak / 8, kLeastMargin);
  std::vector<size_t> room(problems.distinct.size(), SIZE_MAX);
  for (size_t step = 0; step < problems.by_step.size(); ++step) {
    if (const std::optional<size_t> problem = problems.by_step[step])
      room[*problem] = std::min(room[*problem], size_t(limit - (step < live.size() ? live[step] : 0)));
  }
  return room;
}

}  // namespace

void prefer_lean_plans(const std::shared_ptr<Context>& context, const Schedule& schedule,
                       const ScheduleProblems& problems, const Options& options, std::span<std::optional<Plan>> plans) {
  constexpr double kMostLoss = 0.01;
  const auto seconds_of = [&](size_t i, const Measurement& m) {
    return m.seconds * double(problems.distinct[i].count);
  };
  double seconds_to_spare = 0;
  for (size_t i = 0; i < plans.size(); ++i) seconds_to_spare += kMostLoss * seconds_of(i, plans[i]->measurement());
  const std::vector<size_t> room = room_for_scratch(schedule, problems);
  for (size_t i = 0; i < plans.size(); ++i) {
    const Problem& problem = problems.distinct[i];
    if (problem.least || plans[i]->measurement().seconds == 0 || plans[i]->workspace_size() <= room[i]) continue;
    Options bounded = options;
    bounded.max_workspace = room[i];
    const Selector selector(context, problem, bounded);
    const std::vector<Sample> fitting = stored_samples(*context, selector, bounded, 1);
    const auto candidate = fitting.empty() ? std::nullopt : selector.catalogue().find(fitting[0].measurement.tag);
    if (!candidate) continue;
    const double loss = seconds_of(i, fitting[0].measurement) - seconds_of(i, plans[i]->measurement());
    if (loss > seconds_to_spare) continue;
    seconds_to_spare -= std::max(loss, 0.0);
    const Source source = plans[i]->source();
    plans[i].emplace(context, problem, selector.build(selector.catalogue(), *candidate), fitting[0].measurement, source,
                     options.denormals);
  }
}

}  // namespace hone::impl
