#include "tune/search/search.h"

#include <algorithm>

#include "tune/search/engine_explorer.h"

namespace hone::impl {
namespace {

// How far above the best estimate a candidate may be: to be run at all, for its engine to be explored, and to be tried
// for the sake of one knob's value.
constexpr double kHopeless = 10, kContender = 2, kPlausible = 1.3;
constexpr int kHillClimbingSteps = 3;
constexpr double kNoise = 1.02;
constexpr size_t kFavourites = 3, kFallbacks = 8;
// Seconds. Problems slower than this get a narrower search, as every candidate costs several runs.
constexpr double kSlowProblem = 0.05;

}  // namespace

Search::Search(const Catalogue& catalogue, Strategy strategy, Admits admits, Surcharge surcharge)
    : catalogue_(catalogue),
      strategy_(strategy),
      admits_(std::move(admits)),
      surcharge_(std::move(surcharge)),
      listed_(catalogue.list()),
      counts_(catalogue.engine_count()) {
  for (const Candidate& candidate : listed_) ++counts_[candidate.engine];
}

void Search::propose(const Candidate& candidate) {
  if (admits_(candidate) && seen_.insert(catalogue_.identity(candidate)).second)
    proposed_.push_back(catalogue_.tag(candidate));
}

void Search::guess(const Candidate& candidate) {
  if (strategy_ == Strategy::exhaustive || catalogue_.ranked_family(candidate.engine) == nullptr) propose(candidate);
}

void Search::open_shortlists(size_t engine) {
  std::map<int64_t, size_t> taken;
  const RankedFamily& family = *catalogue_.ranked_family(engine);
  // In this order, even a short budget reaches what the library's own users would run.
  for (const Config& config : family.users_order()) {
    const std::optional<Candidate> candidate = catalogue_.candidate(engine, config);
    const RankedList list = family.list_of(config);
    if (!candidate || taken[list.id] == list.length || !admits_(*candidate)) continue;
    ++taken[list.id];
    propose(*candidate);
  }
}

void Search::open_engine(size_t engine, double best_estimate) {
  if (catalogue_.ranked_family(engine) != nullptr) return open_shortlists(engine);
  std::vector<Candidate> own;
  for (const Candidate& candidate : listed_) {
    if (!own.empty() && candidate.estimate > own.front().estimate * kPlausible) break;
    if (candidate.engine == engine && admits_(candidate)) own.push_back(candidate);
  }
  const bool vendor = catalogue_.info(engine).vendor;  // No model of ours describes those.
  if (own.empty() || (!vendor && own.front().estimate > best_estimate * kHopeless)) return;
  propose(own.front());
  if (!vendor && own.front().estimate > best_estimate * kContender) return;
  for (size_t i = 1; i < std::min(kFavourites, own.size()); ++i) propose(own[i]);
  // One tuning also serves deep graphs.
  size_t modest = 0;
  for (auto each = listed_.begin(); each != listed_.end() && modest < kFavourites; ++each) {
    if (each->engine == engine && is_modest(*each) && admits_(*each) && each->estimate <= best_estimate * kContender)
      propose(*each), ++modest;
  }
  const std::vector<Knob>& knobs = catalogue_.space(engine).knobs();
  for (size_t knob = 0; knob < knobs.size(); ++knob) {
    for (const int64_t value : knobs[knob].listed()) {
      const auto found =
          std::ranges::find(own, value, [&](const Candidate& candidate) { return candidate.config[knob]; });
      if (found != own.end() && (best_estimate < kSlowProblem || found->estimate < 1.1 * best_estimate))
        propose(*found);
    }
  }
}

void Search::open() {
  if (const std::vector<Candidate> defaults = catalogue_.defaults(admits_); !defaults.empty())
    propose(defaults.front());
  // The estimates of a vendor's candidates are too rough to say how good the others must be.
  const auto is_vendors = [&](const Candidate& candidate) { return catalogue_.info(candidate.engine).vendor; };
  const auto own =
      std::ranges::find_if(listed_, [&](const Candidate& each) { return !is_vendors(each) && admits_(each); });
  const double best = own != listed_.end() ? own->estimate : 0;
  for (size_t engine = 0; engine < catalogue_.engine_count(); ++engine) open_engine(engine, best);
  for (const Candidate& candidate : listed_) {
    const bool exhaustive = strategy_ == Strategy::exhaustive;
    if (is_vendors(candidate) ? exhaustive || !is_vast(candidate.engine)
                              : exhaustive && candidate.estimate <= best * kHopeless)
      guess(candidate);
  }
}

// Whether an engine without a model has too many candidates to try them all.
bool Search::is_vast(size_t engine) const {
  constexpr size_t kMostTriedInFull = 1000;
  return catalogue_.info(engine).vendor && counts_[engine] > kMostTriedInFull;
}

void Search::explore(std::span<const Measurement> results) {
  const Measurement* leader = nullptr;  // Of hone's own GPU engines.
  for (const Measurement& result : results) {
    const auto candidate = result.ok() ? catalogue_.find(result.tag) : std::nullopt;
    if (!candidate || !catalogue_.info(candidate->engine).staged || !admits_(*candidate)) continue;
    if (leader == nullptr || result.seconds < leader->seconds) leader = &result;
  }
  for (size_t engine = 0; engine < catalogue_.engine_count(); ++engine) {
    if (!is_vast(engine) && (leader == nullptr || engine_of(leader->tag) != catalogue_.info(engine).name)) continue;
    if (!explorers_.contains(engine)) {
      std::vector<Candidate> own;
      for (const Candidate& candidate : listed_) {
        if (!own.empty() && candidate.estimate > own.front().estimate * kContender) break;
        if (candidate.engine == engine && admits_(candidate)) own.push_back(candidate);
      }
      if (own.empty()) continue;
      explorers_[engine] = std::make_shared<EngineExplorer>(catalogue_, own);
    }
    for (const Candidate& candidate : explorers_[engine]->next(results)) propose(candidate);
  }
}

std::vector<std::pair<const Measurement*, Candidate>> Search::ranked(std::span<const Measurement> results) const {
  std::vector<std::pair<const Measurement*, Candidate>> working;
  for (const Measurement& result : results) {
    const auto candidate = result.ok() ? catalogue_.find(result.tag) : std::nullopt;
    if (candidate && admits_(*candidate)) working.emplace_back(&result, *candidate);
  }
  std::ranges::stable_sort(working, {}, [](const auto& each) { return each.first->seconds; });
  return working;
}

void Search::hill_climb(std::span<const Measurement> results) {
  const auto working = ranked(results);
  if (working.empty()) return;
  // A leader that has overtaken the last one only by the noise of a race is no new place to climb from.
  const Measurement* best = working.front().first;
  const auto last = std::ranges::find(results, climbed_from_, &Measurement::tag);
  if (last != results.end() && last->ok() && last->seconds < best->seconds * kNoise) return;
  climbed_from_ = best->tag;
  // The best without notes is a starting point too, so that one tuning serves those who deny them.
  const auto plain = std::ranges::find(working, Notes{0}, [](const auto& each) { return each.first->notes; });
  // So are the best that deep graphs permit, and the best of the leanest, which a plan takes unless the others earn
  // their memory.
  const auto modest = std::ranges::find_if(working, [&](const auto& each) { return is_modest(each.second); });
  auto lean = working.begin();
  for (auto each = working.begin(); each != working.end(); ++each) {
    if (surcharge(each->second) * kSameSurcharge < surcharge(lean->second)) lean = each;
  }
  for (auto leader = working.begin(); leader != working.end(); ++leader) {
    const auto& [result, candidate] = *leader;
    const int64_t leaders = result->seconds < kSlowProblem ? 2 : 1;
    if (leader - working.begin() >= leaders && ((leader != plain && leader != modest && leader != lean) || round_ > 2))
      continue;
    for (const Config& config : catalogue_.space(candidate.engine).neighbours(candidate.config)) {
      const auto neighbour = catalogue_.candidate(candidate.engine, config);
      if (neighbour && neighbour->estimate <= candidate.estimate * kPlausible) guess(*neighbour);
    }
  }
}

void Search::refine(std::span<const Measurement> results) {
  const auto working = ranked(results);
  if (working.empty()) return;
  refined_ = working.front().second;
  const std::vector<Knob>& knobs = catalogue_.space(refined_->engine).knobs();
  for (size_t knob = 0; knob < knobs.size(); ++knob) {
    Config config = refined_->config;
    for (const int64_t value : knobs[knob].refines ? knobs[knob].values : std::vector<int64_t>{}) {
      config[knob] = value;
      const auto changed = catalogue_.candidate(refined_->engine, config);
      if (changed && changed->estimate <= refined_->estimate * kPlausible) propose(*changed);
    }
  }
}

// Each knob gets the best of its values that beat the leader.
void Search::combine_refinements(std::span<const Measurement> results) {
  combined_ = true;
  const Config& leader = refined_->config;
  const std::vector<Knob>& knobs = catalogue_.space(refined_->engine).knobs();
  Config all = leader;
  for (const auto& [result, candidate] : ranked(results)) {
    if (candidate.engine != refined_->engine) continue;
    const size_t knob = std::ranges::mismatch(leader, candidate.config).in1 - leader.begin();
    if (knob == leader.size()) break;
    if (knobs[knob].refines && all[knob] == leader[knob]) all[knob] = candidate.config[knob];
  }
  if (const auto candidate = catalogue_.candidate(refined_->engine, all)) propose(*candidate);
}

std::vector<std::string> Search::next(std::span<const Measurement> results) {
  bool any_works = false;
  for (const Measurement& result : results) {
    const auto candidate = catalogue_.find(result.tag);
    if (candidate) seen_.insert(catalogue_.identity(*candidate));
    any_works = any_works || (candidate && result.ok() && admits_(*candidate));
  }
  if (round_ == 0) ++round_, open();
  if (round_ == 1 && proposed_.empty()) explore(results);
  while (proposed_.empty() && round_ <= kHillClimbingSteps) ++round_, hill_climb(results);
  if (proposed_.empty() && !refined_) refine(results);
  if (proposed_.empty() && refined_ && !combined_) combine_refinements(results);
  // Until something works, the rest of the list is tried in order.
  if (proposed_.empty() && !any_works) {
    for (auto each = listed_.begin(); each != listed_.end() && proposed_.size() < kFallbacks; ++each) propose(*each);
  }
  return std::exchange(proposed_, {});
}

std::vector<std::string> Search::passed_over() const {
  std::vector<std::string> tags;
  for (const Candidate& candidate : listed_) {
    if (!seen_.contains(catalogue_.identity(candidate)) && admits_(candidate))
      tags.push_back(catalogue_.tag(candidate));
  }
  return tags;
}

}  // namespace hone::impl
