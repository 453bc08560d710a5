#include "tools/cli/plan_all.h"

#include "plan/planning.h"
#include "plan/ranking.h"
#include "tools/cli/progress.h"

namespace hone::impl::cli {

std::vector<Plan> plan_all(const std::shared_ptr<Context>& context, const std::vector<Item>& items,
                           const Options& options, Trials* trials) {
  catch_interrupts();
  Progress progress(items);
  if (options.budget && items.size() > 1) progress.end_after(*options.budget);
  std::vector<Problem> problems;
  problems.reserve(items.size());
  for (const Item& item : items) problems.push_back(*item.problem);
  const auto surround = [&](size_t i, Hooks hooks, const PlanningStep& step) {
    hooks.interrupted = [&] {
      progress.show(i);
      return interrupted();
    };
    hooks.tuned = [&](const Problem& size, const std::vector<Measurement>& results) {
      if (trials == nullptr) return;
      std::vector<Measurement>& kept = (*trials)[key_text(size)];
      kept = combine(std::move(kept), results);
      std::erase_if(kept, [](const Measurement& result) { return result.outcome == Outcome::skipped; });
    };
    at_place(items[i].place, [&] { step(hooks); });
  };
  std::vector<std::optional<Plan>> found =
      make_plans(context, problems, options, {.interrupted = interrupted}, surround);
  std::vector<Plan> plans;
  for (std::optional<Plan>& each : found) {
    if (each) plans.push_back(std::move(*each));
  }
  return plans;
}

}  // namespace hone::impl::cli
