#include "plan/planning.h"

#include <atomic>

#include "plan/range_planner.h"
#include "plan/shared_budget.h"

namespace hone::impl {
namespace {

// A caller may say only once that it is interrupted, and every later step must still know.
Hooks with_lasting_interrupt(Hooks hooks) {
  if (!hooks.interrupted) return hooks;
  hooks.interrupted = [ask = std::move(hooks.interrupted), said = std::make_shared<std::atomic<bool>>()] {
    if (!*said && ask()) *said = true;
    return said->load();
  };
  return hooks;
}

}  // namespace

PlanResult make_plan(const std::shared_ptr<Context>& context, const Problem& problem, const Options& options,
                     Hooks hooks, const Plan* like) {
  if (like != nullptr) {
    // How the model rated the choice at its own size is not known, so it gets a middling tolerance.
    hooks.like = {like->full_tag(), like->measurement().seconds > 0 ? 1.2 : 1};
    if (problem.const_b && like->problem().const_b) hooks.format = like->format();
  }
  if (problem.least) {
    RangePlanner planner(context, problem, options, with_lasting_interrupt(std::move(hooks)));
    return {planner.plan(), planner.cut_short()};
  }
  if (hooks.format) {
    const Selector selector(context, problem, options, hooks.format);
    if (selector.catalogue().defaults(selector.avoiding()).empty()) hooks.format.reset(), hooks.like.reset();
  }
  Planner planner(context, problem, options, std::move(hooks));
  return {planner.plan(), planner.cut_short()};
}

Plan plan_after_interrupt(const std::shared_ptr<Context>& context, const Problem& problem, const Options& options) {
  return make_plan(context, problem, options, {.interrupted = [] { return true; }}).plan;
}

bool is_tuned(const std::shared_ptr<Context>& context, const Problem& problem, const Options& options) {
  return problem.least ? RangePlanner(context, problem, options).is_tuned()
                       : Planner(context, problem, options).is_tuned();
}

std::vector<std::optional<Plan>> make_plans(
    const std::shared_ptr<Context>& context, std::span<const Problem> problems, const Options& options,
    const Hooks& hooks, const std::function<void(size_t, const Hooks&, const PlanningStep&)>& surround) {
  std::vector<std::optional<Plan>> plans(problems.size());
  tune_within_budget(problems, options, with_lasting_interrupt(hooks),
                     [&](size_t i, const Options& own, const Hooks& own_hooks) {
                       bool finished = false;
                       surround(i, own_hooks, [&](Hooks given) {
                         PlanResult next = make_plan(context, problems[i], own, std::move(given));
                         finished = !next.cut_short;
                         // What an earlier step has tuned stays `tuned`.
                         if (!plans[i] || plans[i]->source() != Source::tuned || next.plan.source() == Source::tuned)
                           plans[i].emplace(std::move(next.plan));
                       });
                       return StepResult{plans[i].value().measurement().seconds, finished};
                     });
  return plans;
}

}  // namespace hone::impl
