#include "plan/tuning_record.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "ops/text.h"
#include "plan/ranking.h"

namespace hone::impl {
namespace {

std::string stored_scope(const std::vector<std::string>& words) { return fmt::format("{}", fmt::join(words, " ")); }

}  // namespace

StoreKey store_key(const Problem& problem, const Device& device, const Options& options) {
  return {key_text(problem), device.fingerprint(), device.threads(), std::string(options.cache_for(problem))};
}

Record TuningRecord::load() const {
  Record record = over_base(store_.load(key_), std::bind_front(&TuningRecord::is_stale, this));
  if (std::erase_if(record.ranking, std::bind_front(&TuningRecord::was_hurried, this)) > 0) record.finished.clear();
  return record;
}

Record TuningRecord::over_base(Record record, const Test& stale) const {
  Store* base = store_.base();
  if (base == nullptr || (search_finished(record) && std::ranges::none_of(record.ranking, stale))) return record;
  Record shipped = base->load(key_);
  if (shipped.ranking.empty() ||
      std::ranges::any_of(shipped.ranking, std::bind_front(&TuningRecord::is_outdated, this)))
    return record;
  std::erase_if(record.ranking, stale);
  const std::string incumbent = shipped.ranking.front().tag;
  record.ranking = combine(std::move(shipped.ranking), record.ranking);
  rank(record.ranking, incumbent);
  std::ranges::move(shipped.finished, std::back_inserter(record.finished));
  return record;
}

bool TuningRecord::was_hurried(const Measurement& result) const {
  return result.outcome == Outcome::timeout && result.seconds < timeout_ && admits(result);
}

bool TuningRecord::is_replaced(const Measurement& old, const Findings& findings, bool afresh) const {
  return is_stale(old) || (findings.finished && (afresh ? admits(old) : was_hurried(old)));
}

Record TuningRecord::merged(Record record, const Findings& findings, bool afresh, std::string incumbent) const {
  const auto replaced = [&](const Measurement& old) { return is_replaced(old, findings, afresh); };
  return merged_by(std::move(record), findings, replaced, std::move(incumbent));
}

Record TuningRecord::merged_by(Record record, const Findings& findings, const Test& replaced,
                               std::string incumbent) const {
  if (incumbent.empty() && !record.ranking.empty()) incumbent = record.ranking.front().tag;
  // A search that has lost some of its results no longer counts as finished.
  for (const Measurement& old : record.ranking) {
    if (!findings.finished && replaced(old))
      std::erase_if(record.finished, [&](const FinishedSearch& done) { return done.engine == engine_of(old.tag); });
  }
  std::erase_if(record.ranking, replaced);
  std::vector<Measurement> results = findings.results;
  std::erase_if(results, std::mem_fn(&Measurement::lacked_memory));
  for (Measurement& result : results) result.seconds = result.outcome == Outcome::timeout ? timeout_ : result.seconds;
  record.ranking = combine(record.ranking, results);
  std::erase_if(record.ranking, [](const Measurement& result) { return result.outcome == Outcome::skipped; });
  rank(record.ranking, incumbent);
  for (size_t engine = 0; findings.finished && engine < catalogue_.engine_count(); ++engine) {
    const FinishedSearch done{catalogue_.info(engine).name, catalogue_.info(engine).version,
                              stored_scope(filter_.scope(catalogue_, engine))};
    std::erase_if(record.finished,
                  [&](const FinishedSearch& old) { return old.engine == done.engine && old.scope == done.scope; });
    record.finished.push_back(done);
  }
  return record;
}

// Judging a result can run a user's engine, which must not happen under the store's lock. So the results are judged
// first, and those that another process stores meanwhile are kept.
void TuningRecord::save(const Findings& findings, bool afresh, const std::string& chosen) const {
  using Results = std::set<std::pair<std::string, std::string>>;  // By tag and version.
  Results stale, replaced;
  for (Store* store = &store_; store != nullptr; store = store->base()) {
    for (const Measurement& old : store->load(key_).ranking) {
      if (is_stale(old)) stale.emplace(old.tag, old.version);
      if (is_replaced(old, findings, afresh)) replaced.emplace(old.tag, old.version);
    }
  }
  const auto among = [](const Results& results) {
    return [&results](const Measurement& result) { return results.contains({result.tag, result.version}); };
  };
  store_.update(key_, [&](Record current) {
    return merged_by(over_base(std::move(current), among(stale)), findings, among(replaced), chosen);
  });
}

bool TuningRecord::search_finished(const Record& record) const {
  // A search that looser arithmetic won spent its effort on candidates that this call may not use.
  const bool misled = winner_lacks_consent(record);
  for (size_t engine = 0; engine < catalogue_.engine_count(); ++engine) {
    const EngineInfo& info = catalogue_.info(engine);
    const std::vector<std::string> wanted = filter_.scope(catalogue_, engine);
    const auto covers = [&](const FinishedSearch& done) {
      if (done.engine != info.name || done.version != info.version) return false;
      if (done.scope == stored_scope(wanted)) return true;
      if (done.scope.empty()) return !misled || !filter_.lacks_consent(catalogue_.possible_notes(engine));
      return std::ranges::all_of(split(done.scope, ' '),
                                 [&](const std::string& word) { return std::ranges::count(wanted, word) > 0; });
    };
    if (std::ranges::none_of(record.finished, covers)) return false;
  }
  return true;
}

bool TuningRecord::winner_lacks_consent(const Record& record) const {
  const auto winner = record.ranking.empty() ? std::nullopt : catalogue_.find(record.ranking.front().tag);
  return winner && filter_.lacks_consent(catalogue_.notes(*winner));
}

std::optional<std::string> TuningRecord::version_of(std::string_view engine) const {
  for (size_t i = 0; i < catalogue_.engine_count(); ++i) {
    if (catalogue_.info(i).name == engine) return catalogue_.info(i).version;
  }
  return std::nullopt;
}

std::vector<Measurement> TuningRecord::with_versions(std::vector<Measurement> results) const {
  for (Measurement& result : results) result.version = catalogue_.info(catalogue_.find(result.tag)->engine).version;
  return results;
}

bool TuningRecord::is_outdated(const Measurement& result) const {
  return version_of(engine_of(result.tag)).value_or(result.version) != result.version;
}

bool TuningRecord::is_stale(const Measurement& result) const {
  return is_outdated(result) || (version_of(engine_of(result.tag)) && !catalogue_.find(result.tag));
}

std::vector<Measurement> TuningRecord::failures(const Record& record) const {
  std::vector<Measurement> failed = record.ranking;
  std::erase_if(failed, [&](const Measurement& result) { return !result.failed() || is_stale(result); });
  return failed;
}

const Measurement* TuningRecord::best_admitted(const Record& record) const {
  const auto best = std::ranges::find_if(record.ranking, [&](const Measurement& m) { return m.ok() && admits(m); });
  return best == record.ranking.end() ? nullptr : &*best;
}

bool TuningRecord::admits(const Measurement& result) const {
  const auto candidate = catalogue_.find(result.tag);
  return candidate && filter_.admits(catalogue_, *candidate);
}

}  // namespace hone::impl
