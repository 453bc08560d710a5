// The plans of a schedule's problems.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "plan/graph/built_step.h"
#include "plan/planner.h"

namespace hone::impl {

// Those that can be planned once for all sizes.
struct ScheduleProblems {
  explicit ScheduleProblems(const Schedule& schedule);

  std::vector<Problem> distinct;
  std::vector<size_t> first_steps;             // For each of those.
  std::vector<std::optional<size_t>> by_step;  // Indices into `distinct`.
};

inline Options without_timing(Options options) {
  options.mode = Mode::heuristic;
  return options;
}

// A problem in which a size varies that cannot be a range is planned anew at each size, by the cost model. It has no
// constant, so nothing is packed for that.
class StepPlans {
 public:
  // The plans that were made for one set of sizes, which steps with equal problems share.
  struct Fitted {
    std::map<std::pair<size_t, RuntimeSizes>, Plan> by_range;
    std::map<std::string, Plan> by_text;
  };

  // The schedule must outlive it.
  StepPlans(std::shared_ptr<Context> context, const Schedule& schedule, Options options, Hooks hooks);

  // The plan that holds a step's constant. Steps with the same problem and the same constant share one.
  Plan* plan_of(size_t step) const { return by_step_[step].get(); }
  // Lets the step read the constant that `parent` has packed, if some candidate can. It times nothing.
  void inherit(const ScheduledStep& step, const Plan& parent);
  bool is_inherited(const ScheduledStep& step) const { return inherited_.contains(&step); }
  // What the step needs at any size. It throws if the device cannot run the step.
  size_t most_workspace(size_t index, const SizeValues& upper_ends) const;
  // It takes no more than `most_workspace`.
  BuiltStep build(size_t index, const SizeValues& sizes, std::optional<size_t> most_workspace, Fitted& fitted) const;
  // A step that folds constants.
  BuiltStep build_folding(const ScheduledStep& step, const SizeValues& sizes) const;

  size_t distinct_count() const { return distinct_count_; }
  // The sources of the plans, or "mixed" if they differ.
  std::string_view source() const;

 private:
  Options untuned(std::optional<size_t> most_workspace) const;

  const std::shared_ptr<Context> context_;
  const Schedule& schedule_;
  const Options options_;
  std::vector<std::shared_ptr<Plan>> by_step_;
  std::vector<std::optional<size_t>> problem_by_step_;
  std::map<const ScheduledStep*, Plan> inherited_;
  size_t distinct_count_ = 0;
};

}  // namespace hone::impl
