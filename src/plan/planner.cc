// The half of the planner that looks up and estimates.
#include "plan/planner.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/log.h"
#include "ops/ranges.h"
#include "ops/text.h"
#include "plan/misses.h"
#include "plan/neighbours.h"

namespace hone::impl {

Problem checked_against_memory(const Problem& problem, const Device& device) {
  int64_t bytes = 0;
  for (const int64_t id : used_uids(problem)) bytes += id == uid::c ? 0 : tensor_of(problem, id).bytes();
  require_memory(device, bytes, "holding its tensors");
  for (const int64_t id : used_uids(problem)) require_buffer(device, tensor_of(problem, id).bytes(), uid_name(id));
  return problem;
}

Planner::Planner(std::shared_ptr<Context> context, Problem problem, Options options, Hooks hooks)
    : context_(std::move(context)),
      problem_(std::move(problem)),
      options_(std::move(options)),
      hooks_(std::move(hooks)),
      selector_(context_, checked_against_memory(problem_, context_->usable_device()), options_, hooks_.format,
                hooks_.predicate),
      key_(store_key(problem_, *context_->device, options_)),
      tuning_record_(context_->store, key_, catalogue_, filter_,
                     options_.isolates(context_->device->is_accelerator()) ? options_.timeout : 0),
      stages_(*context_, options_) {
  if (problem_.least) invalid("{}: this needs one size, and not a range", sizes_text(problem_, problem_));
}

Plan Planner::plan() {
  Plan chosen = choose();
  if (info_wanted()) log_info(fmt::format("{}: {} ({})", canonical_text(problem_), chosen.description(), why_));
  return chosen;
}

Plan Planner::choose() {
  why_ = "the tag was asked for";
  if (!options_.tag.empty()) return tagged_plan();
  why_ = "mode=heuristic";
  if (options_.mode == Mode::heuristic) return untuned_plan({});
  const Record record = tuning_record_.load();
  if (options_.mode == Mode::retune) return tuned_plan(record);
  why_ = "the stored tuning left out an engine that promises more";
  if (options_.mode == Mode::cached && overlooks_heuristic_choice(record)) return untuned_plan(record);
  why_ = "the fastest in the store that the options permit";
  std::optional<Plan> plan = stored_plan(record, Source::stored);
  const bool stands_in = plan && plan->source() == Source::nearest;
  if (options_.mode == Mode::tune) {
    if (plan && !stands_in && tuning_record_.search_finished(record) && stages_.is_settled(plan->kernel()))
      return std::move(*plan);
    const bool replaced = stands_in || (plan && tuning_record_.winner_lacks_consent(record));
    return tuned_plan(record, replaced ? plan->measurement().tag : "");
  }
  if (stands_in) {
    const auto retired =
        std::ranges::find_if(record.ranking, [&](const Measurement& m) { return tuning_record_.is_stale(m); });
    const std::string& tag = (retired != record.ranking.end() ? *retired : record.ranking.front()).tag;
    why_ = fmt::format("the stored tag {} names no permitted candidate", printable(tag, 200));
    warn(fmt::format("{}, so {} stands in until the next tuning: {}", why_, plan->measurement().tag, key_.problem));
    record_miss(problem_);
  }
  return plan ? std::move(*plan) : plan_after_miss(record);
}

bool Planner::overlooks_heuristic_choice(const Record& record) const {
  const Measurement* winner = tuning_record_.best_admitted(record);
  if (winner == nullptr || tuning_record_.search_finished(record)) return false;
  const std::vector<Candidate> defaults = selector_.defaults(selector_.avoiding(record.ranking));
  if (defaults.empty() || defaults.front().estimate >= winner->seconds) return false;
  const std::string& engine = catalogue_.info(defaults.front().engine).name;
  return std::ranges::none_of(record.ranking, [&](const Measurement& m) { return engine_of(m.tag) == engine; });
}

Plan Planner::plan_after_miss(const Record& record) {
  why_ = record.ranking.empty() ? explain_miss(context_->store, key_)
                                : "the stored plans are stale, or the options permit none";
  const auto has_any_format = [&](const Problem& size) {
    return !stored_samples(*context_, {context_, size, options_}, options_, 1).empty();
  };
  const auto in_own_format = [&] {
    why_ = "no stored plan can share the packed constant";
    return untuned_plan(record, Source::nearest);
  };
  if (hooks_.format && has_any_format(problem_)) return in_own_format();
  const StoredSizes stored(*context_, problem_, options_);
  if (stored.covering) {
    if (auto plan = neighbours_plan(stored.sizes, HUGE_VAL, record)) return std::move(*plan);
    // A range that no packed format serves has its samples without const=b.
    Problem repacking = problem_;
    repacking.const_b = false;
    if (auto plan = neighbours_plan(StoredSizes(*context_, repacking, options_).sizes, HUGE_VAL, record))
      return std::move(*plan);
    if (hooks_.format && std::ranges::any_of(stored.sizes, has_any_format)) return in_own_format();
  }
  if (auto plan = hooks_.takes_alike ? alike_plan(record) : std::nullopt) return std::move(*plan);
  record_miss(problem_);
  if (options_.mode == Mode::frozen) fail(Status::no_plan, "mode=frozen, and {}: {}", why_, canonical_text(problem_));
  if (auto plan = borrowed_plan(record)) return std::move(*plan);
  if (auto plan = neighbours_plan(stored.sizes, kNearDistance, record)) return std::move(*plan);
  return untuned_plan(record);
}

bool Planner::is_tuned() const {
  const Record record = tuning_record_.load();
  const auto first = std::ranges::find_if(
      record.ranking, [&](const Measurement& m) { return tuning_record_.is_stale(m) || tuning_record_.admits(m); });
  return tuning_record_.search_finished(record) && first != record.ranking.end() && first->ok() &&
         !tuning_record_.is_stale(*first);
}

Plan Planner::tagged_plan() const {
  const Catalogue all = catalogue_for_tag(*context_->device, problem_, options_.tag, context_->added_engines);
  const std::string shown = printable(options_.tag, 200);
  const auto consented = [&](const Candidate& each) { return !filter_.lacks_consent(all.notes(each)); };
  const auto candidate = all.find(options_.tag);
  if (!candidate) {
    const auto nearest = all.descent_from(options_.tag, consented);
    invalid("tag={} names no candidate for: {}{}", shown, canonical_text(problem_),
            nearest.empty() ? "" : "; the nearest is " + all.tag(nearest.front()));
  }
  if (const Notes notes = all.notes(*candidate); !consented(*candidate))
    invalid("tag={} {}", shown,
            (notes & kLosesNan) != 0 ? "loses NaN"
            : (notes & kInt8) != 0   ? "needs math=int8"
                                     : "needs math=fast");
  return selector_.unmeasured_plan(all, *candidate, Source::tag);
}

std::optional<Plan> Planner::stored_plan(const Record& record, Source source) const {
  const auto stand_in_for = [&](const std::string& tag) {
    return selector_.fitted_plan({tag}, Source::nearest, selector_.avoiding(record.ranking));
  };
  for (const Measurement& result : selector_.preferred(record.ranking)) {
    if (!result.ok()) break;
    if (!tuning_record_.version_of(engine_of(result.tag))) continue;
    if (tuning_record_.is_outdated(result)) return std::nullopt;
    const auto candidate = catalogue_.find(result.tag);
    if (!candidate) {
      if (auto plan = stand_in_for(result.tag)) return plan;
    } else if (filter_.admits(catalogue_, *candidate)) {
      try {
        return Plan(context_, problem_, selector_.build(catalogue_, *candidate), result, source, options_.denormals);
      } catch (const std::exception& error) {
        warn(fmt::format("the stored plan {} no longer builds: {}", result.tag, error.what()));
      }
    }
  }
  // Nothing that was measured will do. That is a miss if the caller's own filters are the cause.
  if (record.ranking.empty() || !record.ranking.front().ok()) return std::nullopt;
  const std::string& winner = record.ranking.front().tag;
  const bool retired = !catalogue_for_tag(*context_->device, problem_, winner, context_->added_engines).find(winner);
  const std::optional<Candidate> known = catalogue_.find(winner);
  const bool is_too_loose =
      tuning_record_.winner_lacks_consent(record) || (known && filter_.rounds_too_much(catalogue_, *known));
  if (!retired && !is_too_loose) return std::nullopt;
  if (auto plan = stand_in_for(winner)) return plan;
  return untuned_plan(record, Source::nearest);
}

std::optional<Plan> Planner::borrowed_plan(const Record& record) {
  for (const StoreKey& lender : like_keys(context_->store, key_)) {
    std::vector<Measurement> results = selector_.preferred(context_->store.load(lender).ranking);
    const Admits here = selector_.avoiding(record.ranking), there = selector_.avoiding(results);
    const Admits usable = [&](const Candidate& candidate) { return here(candidate) && there(candidate); };
    const LocalSizeTable sizes(context_->store, lender.device);
    std::set<std::string_view> engines_tried;
    for (const Measurement& result : results) {
      if (!result.ok() || tuning_record_.version_of(engine_of(result.tag)) != result.version) continue;
      // With another number of threads, the knobs that deal out the work may have to change.
      const auto same = lender.threads == key_.threads ? catalogue_.find(result.tag) : std::nullopt;
      if (same ? !usable(*same) : !engines_tried.insert(engine_of(result.tag)).second) continue;
      auto plan = selector_.fitted_plan(same ? Choice{result.tag, HUGE_VAL} : Choice{result.tag}, Source::borrowed,
                                        usable, &sizes);
      if (!plan && !same) continue;
      if (plan) {
        why_ += fmt::format("; borrowed from {}{}", printable(lender.device, 200),
                            lender.threads > 0 ? fmt::format(" with threads={}", lender.threads) : "");
      }
      return plan;
    }
  }
  return std::nullopt;
}

std::optional<Plan> Planner::neighbours_plan(const std::vector<Problem>& sizes, double farthest, const Record& record) {
  constexpr size_t kMostAsked = 8;
  for (const Problem& size : std::span(sizes).first(std::min(sizes.size(), kMostAsked))) {
    if (distance(runtime_sizes(size), runtime_sizes(problem_)) > farthest) break;
    if (key_text(size) == key_.problem) continue;  // Its own entry was a miss.
    for (const Sample& sample : stored_samples(*context_, {context_, size, options_, hooks_.format}, options_, 1)) {
      if (auto plan = selector_.fitted_plan(sample.choice, Source::neighbour, selector_.avoiding(record.ranking))) {
        why_ += "; fitted from the plan for " + canonical_text(size);
        return plan;
      }
    }
  }
  return std::nullopt;
}

std::optional<Plan> Planner::alike_plan(const Record& record) {
  for (const auto& [wanted, key] : alike_sizes(*context_, problem_, options_, false)) {
    for (const Sample& sample :
         stored_samples(*context_, {context_, wanted, options_, hooks_.format}, options_, 1, key)) {
      if (auto plan = selector_.fitted_plan(sample.choice, Source::neighbour, selector_.avoiding(record.ranking))) {
        why_ += "; fitted from the plan for " + printable(key, 400);
        return plan;
      }
    }
  }
  return std::nullopt;
}

Plan Planner::untuned_plan(const Record& record, Source source) const {
  const std::vector<Measurement> failures = tuning_record_.failures(record);
  if (hooks_.like) {
    const Source own = source == Source::heuristic ? Source::neighbour : source;
    if (auto plan = selector_.fitted_plan(*hooks_.like, own, selector_.avoiding(failures))) return std::move(*plan);
  }
  return selector_.heuristic_plan(failures, source);
}

Plan Planner::plan_of(const Measurement& measurement) const {
  return {context_,    problem_,      selector_.build(catalogue_, catalogue_.find(measurement.tag).value()),
          measurement, Source::tuned, options_.denormals};
}

}  // namespace hone::impl
