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

int64_t given_bytes(const Problem& problem) { return problem.const_b ? tensor_of(problem, uid::b).bytes() : 0; }
int64_t packed_bytes(const Plan& plan) {
  return plan.problem().const_b ? int64_t(plan.kernel().constant_size(uid::b)) : 0;
}

struct LeanChoice {
  Plan plan;
  double slowdown;  // Its time over that of the plan which it would replace, less 1.
};

// The best under these options. A measured plan is compared with other measurements, and any other by the cost model.
std::optional<LeanChoice> lean_choice(const std::shared_ptr<Context>& context, const Options& options,
                                      const Plan& present) {
  const Selector selector(context, present.problem(), options);
  const Catalogue& catalogue = selector.catalogue();
  const auto plan_of = [&](const Candidate& candidate, const Measurement& measurement) {
    return Plan(context, present.problem(), selector.build(catalogue, candidate), measurement, present.source(),
                options.denormals);
  };
  if (const double seconds = present.measurement().seconds; seconds > 0) {
    const std::vector<Sample> fitting = stored_samples(*context, selector, options, 1);
    if (fitting.empty()) return std::nullopt;
    const Measurement& best = fitting[0].measurement;
    return LeanChoice{plan_of(catalogue.find(best.tag).value(), best), best.seconds / seconds - 1};
  }
  const std::optional<Candidate> own = catalogue.find(present.measurement().tag);
  const Record known = options.mode == Mode::heuristic
                           ? Record{}
                           : context->store.load(store_key(selector.problem(), *context->device, options));
  const std::vector<Candidate> fitting = selector.defaults(selector.avoiding(known.ranking));
  if (!own || !(own->estimate > 0) || fitting.empty() || catalogue.is_doubtful(fitting[0])) return std::nullopt;
  return LeanChoice{plan_of(fitting[0], {.tag = catalogue.tag(fitting[0])}), fitting[0].estimate / own->estimate - 1};
}

}  // namespace

void prefer_lean_plans(const std::shared_ptr<Context>& context, const Schedule& schedule,
                       const ScheduleProblems& problems, const Options& options, std::span<std::optional<Plan>> plans) {
  if (context->device->is_accelerator()) return;
  // Shares of the whole graph's time.
  constexpr double kMostLoss = 0.01, kTimeForTwiceTheMemory = 0.1;
  constexpr double kProcessBytes = 32 << 20;  // About the least that a program holds beside the graph.
  const bool all_measured =
      std::ranges::all_of(plans, [](const auto& plan) { return plan->measurement().seconds > 0; });
  const auto weight_of = [&](size_t i) {
    const Problem& problem = problems.distinct[i];
    return (all_measured ? plans[i]->measurement().seconds : problem.flops()) * double(problem.count);
  };
  double total = 0, bytes = kProcessBytes + double(most_live_bytes(largest_blocks_of(schedule)));
  for (size_t i = 0; i < plans.size(); ++i) {
    total += weight_of(i);
    bytes += double(given_bytes(problems.distinct[i]) * problems.distinct[i].count);
  }
  double to_spare = kMostLoss * total;
  const std::vector<size_t> room = room_for_scratch(schedule, problems);
  for (size_t i = 0; i < plans.size(); ++i) {
    const Problem& problem = problems.distinct[i];
    if (problem.least) continue;
    Options own = options;
    if (weight_of(i) > 0)
      own.byte_price = kTimeForTwiceTheMemory * total / bytes * double(problem.count) / weight_of(i);
    if (4 * packed_bytes(*plans[i]) > 5 * given_bytes(problem)) {
      std::optional<LeanChoice> choice = lean_choice(context, own, *plans[i]);
      const int64_t saved = choice ? packed_bytes(*plans[i]) - packed_bytes(choice->plan) : 0;
      if (saved > 0 && choice->slowdown <= own.byte_price * double(saved)) plans[i].emplace(std::move(choice->plan));
    }
    if (plans[i]->workspace_size() <= room[i]) continue;
    own.max_workspace = room[i];
    std::optional<LeanChoice> choice = lean_choice(context, own, *plans[i]);
    if (!choice || choice->slowdown * weight_of(i) > to_spare) continue;
    to_spare -= std::max(choice->slowdown, 0.0) * weight_of(i);
    plans[i].emplace(std::move(choice->plan));
  }
}

}  // namespace hone::impl
