// Plans for any problem, with ranges or without.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "plan/planner.h"

namespace hone::impl {

struct PlanResult {
  Plan plan;
  bool cut_short;  // Whether another tuning would go on from where this one stopped.
};

// With `like`, a plan for other sizes of the problem, the new plan reads the same format of constants if any of its
// candidates can. The mode applies among those.
PlanResult make_plan(const std::shared_ptr<Context>& context, const Problem& problem, const Options& options,
                     Hooks hooks = {}, const Plan* like = nullptr);

// For a problem that an interrupt has kept make_plans() from beginning. It times nothing, whatever the mode.
Plan plan_after_interrupt(const std::shared_ptr<Context>& context, const Problem& problem, const Options& options);

// Whether the store has a plan whose search finished. It builds nothing.
bool is_tuned(const std::shared_ptr<Context>& context, const Problem& problem, const Options& options);

// A plan for each problem, in order. They share the options' budget, by their counts and their times. After an
// interrupt, those that were not begun have none. `surround` is given each step, such as to name the problem in errors.
using PlanningStep = std::function<void(Hooks hooks)>;
std::vector<std::optional<Plan>> make_plans(
    const std::shared_ptr<Context>& context, std::span<const Problem> problems, const Options& options,
    const Hooks& hooks,
    const std::function<void(size_t problem, const Hooks& hooks, const PlanningStep& step)>& surround);

}  // namespace hone::impl
