#include "plan/graph/lean_plans.h"

#include <algorithm>

#include "partition/memory.h"
#include "plan/neighbours.h"
#include "plan/tuning_record.h"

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

struct LeanChoice {
  Candidate candidate;
  std::optional<Measurement> measurement;
  double slowdown;  // Its time over that of the plan which it would replace, less 1.
};

// A measured plan is compared with other measurements, and any other by the cost model.
std::optional<LeanChoice> lean_choice(Context& context, const Selector& selector, const Options& options,
                                      const Measurement& present) {
  const Catalogue& catalogue = selector.catalogue();
  if (present.seconds > 0) {
    const std::vector<Sample> fitting = stored_samples(context, selector, options, 1);
    if (fitting.empty()) return std::nullopt;
    const Measurement& best = fitting[0].measurement;
    return LeanChoice{catalogue.find(best.tag).value(), best, best.seconds / present.seconds - 1};
  }
  const std::optional<Candidate> own = catalogue.find(present.tag);
  const Record known = options.mode == Mode::heuristic
                           ? Record{}
                           : context.store.load(store_key(selector.problem(), *context.device, options));
  const std::vector<Candidate> fitting = catalogue.defaults(selector.avoiding(known.ranking));
  if (!own || !(own->estimate > 0) || fitting.empty() || catalogue.is_doubtful(fitting[0])) return std::nullopt;
  return LeanChoice{fitting[0], std::nullopt, fitting[0].estimate / own->estimate - 1};
}

}  // namespace

void prefer_lean_plans(const std::shared_ptr<Context>& context, const Schedule& schedule,
                       const ScheduleProblems& problems, const Options& options, std::span<std::optional<Plan>> plans) {
  if (context->device->is_accelerator()) return;
  constexpr double kMostLoss = 0.01;
  const bool all_measured =
      std::ranges::all_of(plans, [](const auto& plan) { return plan->measurement().seconds > 0; });
  const auto weight_of = [&](size_t i) {
    const Problem& problem = problems.distinct[i];
    return (all_measured ? plans[i]->measurement().seconds : problem.flops()) * double(problem.count);
  };
  double to_spare = 0;
  for (size_t i = 0; i < plans.size(); ++i) to_spare += kMostLoss * weight_of(i);
  const std::vector<size_t> room = room_for_scratch(schedule, problems);
  for (size_t i = 0; i < plans.size(); ++i) {
    const Problem& problem = problems.distinct[i];
    const Source source = plans[i]->source();
    if (problem.least || plans[i]->workspace_size() <= room[i]) continue;
    Options bounded = options;
    bounded.max_workspace = room[i];
    const Selector selector(context, problem, bounded);
    const std::optional<LeanChoice> choice = lean_choice(*context, selector, bounded, plans[i]->measurement());
    if (!choice || choice->slowdown * weight_of(i) > to_spare) continue;
    to_spare -= std::max(choice->slowdown, 0.0) * weight_of(i);
    plans[i].emplace(context, problem, selector.build(selector.catalogue(), choice->candidate),
                     choice->measurement.value_or(Measurement{.tag = selector.catalogue().tag(choice->candidate)}),
                     source, options.denormals);
  }
}

}  // namespace hone::impl
