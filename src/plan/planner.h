// From a problem and options to a plan: by look-up, by the cost model, or by measuring.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plan/filter.h"
#include "plan/plan.h"
#include "search/catalogue.h"

namespace hone::impl {

// What a front may add to the options.
struct Hooks {
  Predicate predicate = {};
  const Launch* callers_tensors = nullptr;  // To time on.
  std::function<bool()> interrupted = {};   // Asked before each candidate, so it can also show progress.
};

class Planner {
 public:
  Planner(std::shared_ptr<Context> context, Problem problem, Options options, Hooks hooks = {});

  // As the options' mode says.
  Plan plan();
  // Measures afresh, whatever the mode. Working candidates come first, by time.
  std::vector<Measurement> find();
  // The plan for a result of find().
  Plan plan_of(const Measurement& measurement) const;
  // Throws the error that says what was tried.
  [[noreturn]] void give_up(const std::vector<Measurement>& results) const;

 private:
  struct Findings {
    std::vector<Measurement> results;  // Of this call.
    bool finished = false;
  };

  Plan choose();
  std::optional<Plan> tagged_plan() const;
  std::optional<Plan> stored_plan(const Record& record, Source source) const;
  Plan heuristic_plan(const Record& record) const;
  Plan tuned_plan(Record record);
  bool search_finished(const Record& record) const;
  bool is_stale(const Measurement& result) const;
  bool admits(const Measurement& result) const;
  Findings search(const Record& known, std::vector<std::string> leaders, Strategy strategy, bool list_the_rest);
  Record merged(Record record, const Findings& findings, bool afresh) const;
  double seconds_spent() const;
  // `next_step` is the seconds that going on would take.
  std::string reason_to_stop(int64_t working, double next_step = 0) const;

  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const std::shared_ptr<Context> context_;
  const Problem problem_;
  const Options options_;
  const Hooks hooks_;
  const Filter filter_;
  const Catalogue catalogue_;
  const StoreKey key_;
  std::string why_;
};

}  // namespace hone::impl
