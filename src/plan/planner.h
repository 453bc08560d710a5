// From a problem and options to a plan: by look-up, by the cost model, or by measuring.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/stopwatch.h"
#include "measure/measurer.h"
#include "plan/filter.h"
#include "plan/ledger.h"
#include "plan/plan.h"
#include "plan/stages.h"
#include "search/catalogue.h"

namespace hone::impl {

// What a front may add to the options.
struct Hooks {
  Predicate predicate = {};
  const Launch* callers_tensors = nullptr;  // To time on.
  std::function<bool()> interrupted = {};   // Asked often, so it can also show progress.
  bool glance = false;                      // Time one working candidate and no more, with its local sizes as they are.
  // The seconds by which the step in hand may overrun the budget, if that is a share of a larger one.
  std::optional<double> overtime = {};
  // Is told the results of a tuning, in the order of their evaluation and with their samples.
  std::function<void(const std::vector<Measurement>&)> tuned = {};
};

class Planner {
 public:
  Planner(std::shared_ptr<Context> context, Problem problem, Options options, Hooks hooks = {});

  // As the options' mode says.
  Plan plan();
  // Measures afresh, whatever the mode. Working candidates come first, by time.
  std::vector<Measurement> find();
  // Whether the store has a plan whose search finished. It builds nothing.
  bool is_tuned() const;
  // After plan(): whether a tuning was cut short, so that another would go on from there.
  bool cut_short() const { return cut_short_; }
  // The plan for a result of find().
  Plan plan_of(const Measurement& measurement) const;
  // Throws the error that says what was tried.
  [[noreturn]] void give_up(const std::vector<Measurement>& results) const;

 private:
  Plan choose();
  Plan tagged_plan() const;
  // The fastest of the record that the options permit, or what stands in for one whose tag has been retired.
  std::optional<Plan> stored_plan(const Record& record, Source source) const;
  // The nearest candidate of the same engine. Nothing if none will do.
  std::optional<Plan> stand_in_for(const std::string& tag, const Record& record) const;
  bool is_usable(const Candidate& candidate, const Record& record) const;
  // `record` is this device's, whose failures are avoided.
  std::optional<Plan> borrowed_plan(const Record& record);
  Plan heuristic_plan(const Record& record, Source source = Source::heuristic) const;
  Built build(const Catalogue& catalogue, const Candidate& candidate) const;
  // For a candidate that no tuning on this device has checked. Throws if it is doubtful, and fails a check now.
  Plan unmeasured_plan(const Catalogue& catalogue, const Candidate& candidate, const Built& built, Source source) const;

  // In planner_tuning.cc.
  // With `successor`, the stored winner cannot be used, and the candidate that takes its place is measured.
  Plan tuned_plan(Record record, const std::string& successor = {});
  Findings search(const Record& known, std::vector<std::string> leaders, Strategy strategy, bool list_the_rest,
                  bool rerun_leaders = false);
  // Null if the tuning had to stop while it was being set up.
  Workshop* workshop();
  // Tunes the local sizes of the best of `record`. Returns its result with them, if there were any to search.
  std::optional<Measurement> tune_stages(const Record& record);
  Measurer::Settings measuring(std::function<std::string(int64_t)> reason_to_stop) const;
  // `next_step` is the seconds that going on would take.
  std::string reason_to_stop(int64_t working, double next_step = 0) const;
  bool is_interrupted() const;
  bool must_abandon() const;

  const Stopwatch watch_;
  const std::shared_ptr<Context> context_;
  const Problem problem_;
  const Options options_;
  const Hooks hooks_;
  const Filter filter_;
  const Catalogue catalogue_;
  const StoreKey key_;
  const Ledger ledger_;
  const StageTuner stages_;
  std::unique_ptr<Workshop> workshop_;
  std::string why_;
  bool cut_short_ = false;
  mutable bool interrupted_ = false;
};

}  // namespace hone::impl
