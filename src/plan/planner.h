// From a problem of one size and options to a plan: by look-up, by the cost model, or by measuring.
//
// mode=cached takes the first of these that exists, and mode=frozen stops after the third:
//
// - The best stored result that the options permit. If its tag names no permitted candidate, the nearest one stands in,
//   with a warning. If the winner needs `math` or its engine is gone, the next result takes its place.
// - The choice of the nearest sample of a tuned range that holds the size.
// - For a graph, the choice of a problem that differs only in its epilogue, strides, mask or layouts.
// - The choice of a like device: the same processor first, and then the nearest number of threads. A candidate that has
//   failed on either device is never taken. A GPU borrows the local sizes too.
// - The choice of a tuned size whose work is within about four times of this one's.
// - The cost model's choice.
//
// The last three are misses, and go to $HONE_RECORD, as does a stand-in. A guided search tries the cost model's
// favourites, on a GPU then those of a learnt model, then the neighbours of the fastest, and last the knobs of its
// micro-kernel.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/budget.h"
#include "plan/filter.h"
#include "plan/plan.h"
#include "plan/selector.h"
#include "plan/stages.h"
#include "plan/tuning_record.h"
#include "tune/measure/measurer.h"
#include "tune/search/catalogue.h"

namespace hone::impl {

// What a caller may add to the options.
struct Hooks {
  Predicate predicate = {};
  const Launch* callers_tensors = nullptr;  // To time on.
  std::function<bool()> interrupted = {};   // Asked often, so it can also show progress.
  bool glance = false;                      // Time one working candidate and no more, with its local sizes as they are.
  // The seconds by which the step in hand may overrun the budget, if that is a share of a larger one.
  std::optional<double> overtime = {};
  // Is told the results of tuning one size, in the order of their evaluation and with their samples.
  std::function<void(const Problem&, const std::vector<Measurement>&)> tuned = {};
  // Only candidates that read constants of this format are considered.
  std::optional<PackedFormat> format = {};
  // Where the store has nothing to go by, this is fitted in place of the heuristic choice.
  std::optional<Choice> like = {};
  // On a miss, the stored choice of a problem that differs only in its epilogue, its strides or the layout of its
  // tensors is fitted, and mode=frozen accepts that. It is for graphs, whose fusions depend on hone's release and on
  // what a host has made of the model.
  bool takes_alike = false;
};

// Throws Status::out_of_memory if the device cannot hold the problem's tensors.
Problem checked_against_memory(const Problem& problem, const Device& device);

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
  [[noreturn]] void give_up(const std::vector<Measurement>& results) const { selector_.give_up(results); }

 private:
  Plan choose();
  Plan tagged_plan() const;
  // The best of the record that the options permit, or what stands in for one whose tag has been retired.
  std::optional<Plan> stored_plan(const Record& record, Source source) const;
  // Whether the record comes from a tuning of other engines alone, and its winner is slower than the heuristic choice
  // is estimated to be.
  bool overlooks_heuristic_choice(const Record& record) const;
  // In these, `record` is this problem's, whose failures are avoided.
  Plan plan_after_miss(const Record& record);
  std::optional<Plan> borrowed_plan(const Record& record);
  // The choice of the nearest of these sizes that has one, up to this distance.
  std::optional<Plan> neighbours_plan(const std::vector<Problem>& sizes, double farthest, const Record& record);
  std::optional<Plan> alike_plan(const Record& record);
  Plan untuned_plan(const Record& record, Source source = Source::heuristic) const;

  // In planner_tuning.cc.
  // With `successor`, the stored winner cannot be used, and the candidate that takes its place is measured.
  Plan tuned_plan(Record record, const std::string& successor = {});
  Findings search(const Record& known, std::vector<std::string> leaders, Strategy strategy, bool list_the_rest,
                  bool rerun_leaders = false);
  // Null if the tuning had to stop while it was being set up.
  Builder* builder();
  // Tunes the local sizes of the best of `record`. Returns its result with them, if there were any to search.
  std::optional<Measurement> tune_stages(const Record& record);
  Measurer::Settings measuring(std::function<std::string(int64_t)> reason_to_stop) const;
  // `next_step` is the seconds that going on would take.
  std::string reason_to_stop(int64_t working, double next_step = 0) const;

  const std::shared_ptr<Context> context_;
  const Problem problem_;
  const Options options_;
  const Hooks hooks_;
  const Budget budget_{options_.budget, [this] { return hooks_.interrupted && hooks_.interrupted(); }, hooks_.overtime};
  const Selector selector_;
  const Filter& filter_ = selector_.filter();
  const Catalogue& catalogue_ = selector_.catalogue();
  const StoreKey key_;
  const TuningRecord tuning_record_;
  const StageTuner stages_;
  std::unique_ptr<Builder> builder_;
  std::string why_;
  bool cut_short_ = false;
};

}  // namespace hone::impl
