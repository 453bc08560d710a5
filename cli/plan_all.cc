#include "plan_all.h"

#include "plan/ranking.h"
#include "plan/shared_budget.h"
#include "progress.h"

namespace hone::impl::cli {

std::vector<Plan> plan_all(const std::shared_ptr<Context>& context, const std::vector<Item>& items, Options options,
                           Trials* trials) {
  catch_interrupts();
  Progress progress(items);
  std::vector<std::optional<Plan>> found(items.size());
  std::optional<double> overtime;
  // Returns whether more time would change nothing.
  const auto plan = [&](size_t i, bool glance) {
    const auto on_candidate = [&] {
      progress.show(i);
      return interrupted();
    };
    const auto keep = [&](const std::vector<Measurement>& results) {
      if (trials == nullptr) return;
      std::vector<Measurement>& kept = (*trials)[key_text(*items[i].problem)];
      kept = combine(std::move(kept), results);
      std::erase_if(kept, [](const Measurement& result) { return result.outcome == Outcome::skipped; });
    };
    const auto work = [&] {
      Planner planner(context, *items[i].problem, options,
                      {.interrupted = on_candidate, .glance = glance, .overtime = overtime, .tuned = keep});
      Plan next = planner.plan();
      // What an earlier step of this command has tuned stays `tuned`.
      if (!found[i] || found[i]->source() != Source::tuned || next.source() == Source::tuned)
        found[i].emplace(std::move(next));
      return !planner.cut_short();
    };
    return at_place(items[i].place, work);
  };
  if (options.budget && items.size() > 1) {
    std::vector<Claim> claims;
    claims.reserve(items.size());
    for (const Item& item : items) claims.push_back({item.problem->flops(), item.problem->count});
    const double budget = *options.budget;
    progress.end_after(budget);
    const auto left = [&] { return interrupted() ? 0 : budget - progress.seconds(); };
    share_budget(claims, options.mode == Mode::tune && options.stable_wins == 1 && !options.max_plans, left,
                 [&](const TuningStep& step) {
                   if (interrupted()) return StepResult{0, true};
                   options.budget = step.budget;
                   // Work that is abandoned is lost, so only the end of the whole budget cuts a step short.
                   overtime = left() + overtime_for(budget) - step.budget;
                   const bool finished = plan(step.problem, step.glance);
                   return StepResult{found[step.problem].value().measurement().seconds, finished};
                 });
  } else {
    for (size_t i = 0; i < items.size() && !interrupted(); ++i) plan(i, false);
  }
  std::vector<Plan> plans;
  for (std::optional<Plan>& each : found) {
    if (each) plans.push_back(std::move(*each));
  }
  return plans;
}

}  // namespace hone::impl::cli
