// Chooses among the candidates of one size by the cost model, and makes plans of them. It times nothing.
//
// One mechanism serves ranges, `like`, nearby sizes, like devices and retired tags. fit() starts from the candidate
// nearest to a tag that was chosen elsewhere, and walks down the cost model until the estimate is within a tolerance of
// where that descent ends. A family's default is the same descent from a few starts, so no untuned plan lists its whole
// space.
//
// A packed format is a filter on candidates, as `deny` is. A knob may accept values that a search does not try, so that
// a panel width or a Winograd tile that decides the format can be kept at a size that would not choose it.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plan/filter.h"
#include "plan/plan.h"
#include "plan/thrift.h"
#include "store/local_size_table.h"
#include "tune/search/catalogue.h"

namespace hone::impl {

// A candidate that was chosen elsewhere: for another size, on a like device, or by an earlier release.
struct Choice {
  std::string tag;
  // Its knobs are kept while the estimate is within this factor of the best that changing them would give. Beyond it,
  // they do not suit the problem here, as when they leave threads idle.
  double tolerance = 1.5;
};

// The choice for one size, which other sizes take over.
struct Sample {
  Problem problem;
  Choice choice;
  std::string format;
  double estimate;
  Measurement measurement;  // Its time is 0 unless it was measured.

  bool is_measured() const { return measurement.seconds > 0; }
};

// The context and the options must outlive it.
class Selector {
 public:
  // With a `format`, only the candidates that read it are admitted.
  Selector(const std::shared_ptr<Context>& context, Problem problem, const Options& options,
           std::optional<PackedFormat> format = {}, Predicate predicate = {});

  const Problem& problem() const { return problem_; }
  const Catalogue& catalogue() const { return catalogue_; }
  const Filter& filter() const { return filter_; }
  const Thrift& thrift() const { return thrift_; }

  // Whether the filter admits a candidate, and it is none of the `failures`.
  Admits avoiding(std::span<const Measurement> failures = {}) const;
  // The engines' defaults among those that are admitted. The first is the heuristic choice.
  std::vector<Candidate> defaults(const Admits& admits) const {
    return thrift_.applied_to(catalogue_.defaults(admits));
  }
  // A ranking in the order in which plans are taken from it.
  std::vector<Measurement> preferred(std::vector<Measurement> ranking) const {
    return thrift_.applied_to(std::move(ranking), avoiding());
  }
  // The choice, fitted to this problem. Nothing if its engine has no candidate that is admitted.
  std::optional<Candidate> fit(const Choice& choice, const Admits& admits) const;
  // `measurement` is that of the fastest candidate here, if any was timed.
  Sample sample_of(const Candidate& candidate, std::optional<Measurement> measurement = {}) const;

  // With the stored local sizes. Those that this device lacks come from the `lender`, if there is one.
  Built build(const Catalogue& catalogue, const Candidate& candidate, const LocalSizeTable* lender = nullptr) const;
  // For a candidate that no tuning on this device has checked. Throws if it is doubtful, and fails a check now.
  Plan unmeasured_plan(const Catalogue& catalogue, const Candidate& candidate, Source source,
                       const LocalSizeTable* lender = nullptr) const;
  // Nothing if the choice cannot be fitted, or, with a warning, if the result does not work.
  std::optional<Plan> fitted_plan(const Choice& choice, Source source, const Admits& admits,
                                  const LocalSizeTable* lender = nullptr) const;
  // The best default, or if that does not work, the first of all candidates that does.
  Plan heuristic_plan(std::vector<Measurement> failures, Source source = Source::heuristic) const;
  // Throws the error that says what was tried.
  [[noreturn]] void give_up(const std::vector<Measurement>& results) const;

 private:
  const std::shared_ptr<Context>& context_;
  const Problem problem_;
  const Options& options_;
  const Filter filter_;
  const Catalogue catalogue_;
  const Thrift thrift_;
};

}  // namespace hone::impl
