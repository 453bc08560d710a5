#include "plan/graph/step_plans.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "ops/ranges.h"
#include "ops/text.h"
#include "plan/graph/lean_plans.h"
#include "plan/planning.h"
#include "plan/reshaper.h"

namespace hone::impl {
namespace {

// A deep network can amplify the rounding errors of its layers a hundredfold.
Options for_depth_of(const Schedule& schedule, Options options, const Device& device) {
  constexpr int64_t kMostShallowProblems = 32;
  if (!options.max_error_growth && !device.is_accelerator() &&
      std::ranges::count_if(schedule.steps, &ScheduledStep::is_problem) > kMostShallowProblems)
    options.max_error_growth = kModestGrowth;
  return options;
}

}  // namespace

ScheduleProblems::ScheduleProblems(const Schedule& schedule) : by_step(schedule.steps.size()) {
  std::unordered_map<std::string, size_t> by_text;
  for (size_t i = 0; i < by_step.size(); ++i) {
    const ScheduledStep& step = schedule.steps[i];
    if (!step.is_problem()) continue;
    std::optional<Problem> problem = at_place(step.label.text(), [&] { return ranged_problem(step); });
    if (!problem) continue;
    const auto [known, is_new] = by_text.try_emplace(canonical_text(*problem), distinct.size());
    by_step[i] = known->second;
    if (is_new) {
      problem->name = step.label.name;
      distinct.push_back(std::move(*problem));
      first_steps.push_back(i);
    } else {
      ++distinct[known->second].count;
    }
  }
}

StepPlans::StepPlans(std::shared_ptr<Context> context, const Schedule& schedule, Options options, Hooks hooks)
    : context_(std::move(context)),
      schedule_(schedule),
      options_(for_depth_of(schedule, std::move(options), *context_->device)),
      by_step_(schedule.steps.size()) {
  hooks.takes_alike = true;
  const ScheduleProblems problems(schedule);
  problem_by_step_ = problems.by_step;
  distinct_count_ = problems.distinct.size();
  const auto label_of = [&](size_t problem) { return schedule.steps[problems.first_steps[problem]].label.text(); };
  std::vector<std::optional<Plan>> plans = make_plans(context_, problems.distinct, options_, hooks,
                                                      [&](size_t problem, const Hooks& own, const PlanningStep& step) {
                                                        at_place(label_of(problem), [&] { step(own); });
                                                      });
  for (size_t i = 0; i < plans.size(); ++i) {
    if (!plans[i])
      plans[i].emplace(
          at_place(label_of(i), [&] { return plan_after_interrupt(context_, problems.distinct[i], options_); }));
  }
  prefer_lean_plans(context_, schedule, problems, options_, plans);
  std::map<std::tuple<size_t, BufferId, int64_t>, std::shared_ptr<Plan>> by_constant;
  for (size_t i = 0; i < by_step_.size(); ++i) {
    if (!problems.by_step[i]) continue;
    const View* constant = schedule.steps[i].packed();
    std::shared_ptr<Plan>& plan = by_constant[{*problems.by_step[i], constant != nullptr ? constant->buffer : SIZE_MAX,
                                               constant != nullptr ? constant->offset.most() : 0}];
    if (!plan) plan = std::make_shared<Plan>(plans[*problems.by_step[i]]->twin());
    by_step_[i] = plan;
  }
}

void StepPlans::inherit(const ScheduledStep& step, const Plan& parent) {
  std::optional<Problem> problem = is_inherited(step) ? std::nullopt : ranged_problem(step);
  if (!problem || !problem->is_product()) return;
  problem->const_b = true;
  if (!same_constant(*problem, parent.problem())) return;
  Plan plan = make_plan(context_, *problem, untuned({}), {}, &parent).plan;
  if (plan.share_constant(parent)) inherited_.emplace(&step, std::move(plan));
}

Options StepPlans::untuned(std::optional<size_t> most_workspace) const {
  Options options = without_timing(options_);
  if (most_workspace) options.max_workspace = most_workspace;
  return options;
}

size_t StepPlans::most_workspace(size_t index, const SizeValues& upper_ends) const {
  const ScheduledStep& step = schedule_.steps[index];
  if (is_inherited(step)) return inherited_.at(&step).workspace_size();
  if (by_step_[index]) return by_step_[index]->workspace_size();
  const size_t at_upper_ends = at_place(step.label.text(), [&]() -> size_t {
    if (step.is_problem()) {
      const Options options = untuned({});
      const Selector selector(context_, largest_problem(step), options);
      const std::vector<Candidate> defaults = selector.catalogue().defaults(selector.avoiding());
      if (defaults.empty()) selector.give_up({});
      return selector.catalogue().workspace_size(defaults.front());
    }
    if (is_empty_at(step, upper_ends)) return 0;
    const Device& device = *context_->device;
    return device.build(primitive_at(step, upper_ends, device.default_alignment()))->workspace_size();
  });
  return std::min(with_margin(at_upper_ends), options_.max_workspace.value_or(SIZE_MAX));
}

BuiltStep StepPlans::build(size_t index, const SizeValues& sizes, std::optional<size_t> most_workspace,
                           Fitted& fitted) const {
  const ScheduledStep& step = schedule_.steps[index];
  return at_place(step.label.text(), [&]() -> BuiltStep {
    if (!step.is_problem()) return {step, sizes, *context_->device};
    const Problem problem = problem_at(step, sizes);
    if (is_inherited(step)) return {step, sizes, inherited_.at(&step).reshape(runtime_sizes(problem))};
    if (const Plan* range = plan_of(index)) {
      const std::pair key(*problem_by_step_[index], runtime_sizes(problem));
      auto known = fitted.by_range.find(key);
      if (known == fitted.by_range.end()) known = fitted.by_range.emplace(key, range->reshape(key.second)).first;
      return {step, sizes, range->reshape_as(known->second)};
    }
    const std::string text = canonical_text(problem);
    auto known = fitted.by_text.find(text);
    if (known == fitted.by_text.end())
      known = fitted.by_text.emplace(text, make_plan(context_, problem, untuned(most_workspace)).plan).first;
    return {step, sizes, known->second.twin()};
  });
}

BuiltStep StepPlans::build_folding(const ScheduledStep& step, const SizeValues& sizes) const {
  return at_place(step.label.text(), [&]() -> BuiltStep {
    if (!step.is_problem()) return {step, sizes, *context_->device};
    if (is_inherited(step)) return {step, sizes, inherited_.at(&step).reshape(runtime_sizes(problem_at(step, sizes)))};
    return {step, sizes, make_plan(context_, problem_at(step, sizes), untuned(SIZE_MAX)).plan};
  });
}

std::string_view StepPlans::source() const {
  std::optional<Source> common;
  for (const std::shared_ptr<Plan>& plan : by_step_) {
    if (plan && common.value_or(plan->source()) != plan->source()) return "mixed";
    if (plan) common = plan->source();
  }
  return name(common.value_or(Source::heuristic));
}

}  // namespace hone::impl
