// One problem's record in the store, as this build's engines and this call's filters see it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/filter.h"
#include "store/store.h"
#include "tune/search/catalogue.h"

namespace hone::impl {

StoreKey store_key(const Problem& problem, const Device& device, const Options& options);

// The results of one search.
struct Findings {
  std::vector<Measurement> results;
  bool finished = false;
};

// All that it is given must outlive it.
class TuningRecord {
 public:
  // `timeout` is the limit on a run, or 0 if runs have none. What timed out under a shorter one is to be tried again.
  TuningRecord(Store& store, const StoreKey& key, const Catalogue& catalogue, const Filter& filter, double timeout)
      : store_(store), key_(key), catalogue_(catalogue), filter_(filter), timeout_(timeout) {}

  // With what the base store adds, unless the user's own is complete by itself.
  Record load() const;
  // With `afresh`, a finished search replaces the earlier results that it could have repeated.
  // A tie goes to the `incumbent`, or if there is none to the record's.
  Record merged(Record record, const Findings& findings, bool afresh, std::string incumbent = {}) const;
  void save(const Findings& findings, bool afresh, const std::string& chosen = "") const;

  bool search_finished(const Record& record) const;
  // Whether the record's winner needs looser arithmetic than the option `math` permits.
  bool winner_lacks_consent(const Record& record) const;
  // Nothing unless the engine is permitted, and applies.
  std::optional<std::string> version_of(std::string_view engine) const;
  std::vector<Measurement> with_versions(std::vector<Measurement> results) const;
  // Whether another version of its engine made it.
  bool is_outdated(const Measurement& result) const;
  // Whether it is outdated, or its tag names no candidate of its engine.
  bool is_stale(const Measurement& result) const;
  // Those that are not stale.
  std::vector<Measurement> failures(const Record& record) const;
  bool admits(const Measurement& result) const;
  // The fastest that works and is admitted. Null if there is none.
  const Measurement* best_admitted(const Record& record) const;

 private:
  using Test = std::function<bool(const Measurement&)>;

  Record over_base(Record record, const Test& stale) const;
  bool is_replaced(const Measurement& old, const Findings& findings, bool afresh) const;
  // Whether it timed out under a shorter limit than this call's.
  bool was_hurried(const Measurement& result) const;
  Record merged_by(Record record, const Findings& findings, const Test& replaced, std::string incumbent) const;

  Store& store_;
  const StoreKey& key_;
  const Catalogue& catalogue_;
  const Filter& filter_;
  const double timeout_;
};

}  // namespace hone::impl
