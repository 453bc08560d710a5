// The half of the planner that looks up and estimates.
#include "plan/planner.h"

#include <algorithm>
#include <set>

#include "engine/log.h"
#include "plan/borrowing.h"
#include "plan/misses.h"
#include "plan/ranking.h"
#include "problem/fail.h"
#include "problem/text.h"
#include "verify/verifier.h"

namespace hone::impl {
namespace {

Problem checked_against_memory(Problem problem, const Device& device) {
  int64_t bytes = 0;
  for (const int64_t id : used_uids(problem)) bytes += id == uid::c ? 0 : tensor_of(problem, id).bytes();
  require_memory(device, bytes, "holding its tensors");
  for (const int64_t id : used_uids(problem)) require_buffer(device, tensor_of(problem, id).bytes(), uid_name(id));
  return problem;
}

}  // namespace

Planner::Planner(std::shared_ptr<Context> context, Problem problem, Options options, Hooks hooks)
    : context_(std::move(context)),
      problem_(checked_against_memory(std::move(problem), context_->usable_device())),
      options_(std::move(options)),
      hooks_(std::move(hooks)),
      filter_(options_, hooks_.predicate),
      catalogue_(permitted_engines(*context_->device, options_, context_->added_engines), problem_,
                 options_.cold_for(problem_)),
      key_(store_key(problem_, *context_->device, options_)),
      ledger_(context_->store, key_, catalogue_, filter_,
              options_.isolates(context_->device->is_accelerator()) ? options_.timeout : 0),
      stages_(*context_, options_) {}

Built Planner::build(const Catalogue& catalogue, const Candidate& candidate) const {
  const Built built = catalogue.build(candidate);
  return options_.mode == Mode::heuristic ? built : stages_.with_stored_sizes(built);
}

Plan Planner::unmeasured_plan(const Catalogue& catalogue, const Candidate& candidate, const Built& built,
                              Source source) const {
  const std::string tag = catalogue.tag(candidate);
  if (catalogue.is_doubtful(candidate)) {
    Verifier verifier(*context_->device, problem_, &context_->store);
    if (const Verdict verdict = verifier.check(*built.kernel, *built.engine, built.notes); !verdict.right())
      fail(Status::no_plan, "{} gives a wrong result: {}", tag, verdict.fault);
  }
  return {context_, problem_, built, {.tag = tag}, source};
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
  if (options_.mode == Mode::heuristic) return heuristic_plan({});
  const Record record = ledger_.load();
  if (options_.mode == Mode::retune) return tuned_plan(record);
  why_ = "the fastest in the store that the options permit";
  std::optional<Plan> plan = stored_plan(record, Source::stored);
  const bool stands_in = plan && plan->source() == Source::nearest;
  if (options_.mode == Mode::tune) {
    if (plan && !stands_in && ledger_.search_finished(record) && stages_.is_settled(plan->kernel()))
      return std::move(*plan);
    const bool replaced = stands_in || (plan && ledger_.winner_lacks_consent(record));
    return tuned_plan(record, replaced ? plan->measurement().tag : "");
  }
  if (stands_in) {
    const auto retired =
        std::ranges::find_if(record.ranking, [&](const Measurement& m) { return ledger_.is_stale(m); });
    const std::string& tag = (retired != record.ranking.end() ? *retired : record.ranking.front()).tag;
    why_ = fmt::format("the stored tag {} names no permitted candidate", printable(tag, 200));
    warn(fmt::format("{}, so {} stands in until the next tuning: {}", why_, plan->measurement().tag, key_.problem));
    record_miss(problem_);
  }
  if (plan) return std::move(*plan);
  why_ = record.ranking.empty() ? explain_miss(context_->store, key_)
                                : "the stored plans are stale, or the options permit none";
  record_miss(problem_);
  if (options_.mode == Mode::frozen) fail(Status::no_plan, "mode=frozen, and {}: {}", why_, canonical_text(problem_));
  if (auto borrowed = borrowed_plan(record)) return std::move(*borrowed);
  return heuristic_plan(record);
}

bool Planner::is_tuned() const {
  const Record record = ledger_.load();
  const auto first = std::ranges::find_if(
      record.ranking, [&](const Measurement& m) { return ledger_.is_stale(m) || ledger_.admits(m); });
  return ledger_.search_finished(record) && first != record.ranking.end() && first->ok() && !ledger_.is_stale(*first);
}

Plan Planner::tagged_plan() const {
  const Catalogue all = catalogue_for_tag(*context_->device, problem_, options_.tag, context_->added_engines);
  const std::string shown = printable(options_.tag, 200);
  const auto consented = [&](const Candidate& each) { return !filter_.lacks_consent(all.notes(each)); };
  const auto candidate = all.find(options_.tag);
  if (!candidate) {
    const auto nearest = nearest_candidate(all, options_.tag, consented);
    invalid("tag={} names no candidate for: {}{}", shown, canonical_text(problem_),
            nearest ? "; the nearest is " + all.tag(*nearest) : "");
  }
  if (!consented(*candidate))
    invalid("tag={} {}", shown, (all.notes(*candidate) & kLosesNan) != 0 ? "loses NaN" : "needs math=fast");
  return unmeasured_plan(all, *candidate, build(all, *candidate), Source::tag);
}

std::optional<Plan> Planner::stored_plan(const Record& record, Source source) const {
  for (const Measurement& result : record.ranking) {
    if (!result.ok()) break;
    if (!ledger_.version_of(engine_of(result.tag))) continue;
    if (ledger_.is_outdated(result)) return std::nullopt;
    const auto candidate = catalogue_.find(result.tag);
    if (!candidate) {
      if (auto plan = stand_in_for(result.tag, record)) return plan;
    } else if (filter_.admits(catalogue_, *candidate)) {
      try {
        return Plan(context_, problem_, build(catalogue_, *candidate), result, source);
      } catch (const std::exception& error) {
        warn(fmt::format("the stored plan {} no longer builds: {}", result.tag, error.what()));
      }
    }
  }
  // Nothing that was measured will do. That is a miss if the caller's own filters are the cause.
  if (record.ranking.empty() || !record.ranking.front().ok()) return std::nullopt;
  const std::string& winner = record.ranking.front().tag;
  const bool retired = !catalogue_for_tag(*context_->device, problem_, winner, context_->added_engines).find(winner);
  if (!retired && !ledger_.winner_lacks_consent(record)) return std::nullopt;
  if (auto plan = stand_in_for(winner, record)) return plan;
  return heuristic_plan(record, Source::nearest);
}

bool Planner::is_usable(const Candidate& candidate, const Record& record) const {
  const auto is_its_failure = [tag = catalogue_.tag(candidate)](const Measurement& m) {
    return m.failed() && m.tag == tag;
  };
  return std::ranges::none_of(record.ranking, is_its_failure) && filter_.admits(catalogue_, candidate);
}

std::optional<Plan> Planner::stand_in_for(const std::string& tag, const Record& record) const {
  const auto nearest =
      nearest_candidate(catalogue_, tag, [&](const Candidate& candidate) { return is_usable(candidate, record); });
  if (!nearest) return std::nullopt;
  try {
    return unmeasured_plan(catalogue_, *nearest, build(catalogue_, *nearest), Source::nearest);
  } catch (const std::exception& error) {
    warn(fmt::format("{} cannot stand in for {}: {}", catalogue_.tag(*nearest), printable(tag, 200), error.what()));
    return std::nullopt;
  }
}

std::optional<Plan> Planner::borrowed_plan(const Record& record) {
  for (const StoreKey& lender : like_keys(context_->store, key_)) {
    const Record lent = context_->store.load(lender);
    const auto usable = [&](const Candidate& candidate) {
      return is_usable(candidate, record) && is_usable(candidate, lent);
    };
    std::set<std::string_view> engines_tried;
    for (const Measurement& result : lent.ranking) {
      if (!result.ok() || ledger_.version_of(engine_of(result.tag)) != result.version) continue;
      std::optional<Candidate> candidate = lender.threads == key_.threads ? catalogue_.find(result.tag) : std::nullopt;
      if (!candidate && engines_tried.insert(engine_of(result.tag)).second)
        candidate = nearest_candidate(catalogue_, result.tag, usable);
      if (!candidate || !usable(*candidate)) continue;
      try {
        const LocalSizeTable sizes(context_->store, lender.device);
        Plan plan = unmeasured_plan(catalogue_, *candidate,
                                    stages_.with_stored_sizes(catalogue_.build(*candidate), &sizes), Source::borrowed);
        why_ += fmt::format("; borrowed from {}{}", printable(lender.device, 200),
                            lender.threads > 0 ? fmt::format(" with threads={}", lender.threads) : "");
        return plan;
      } catch (const std::exception& error) {
        warn(fmt::format("the plan {} of a like device does not work here: {}", result.tag, error.what()));
        return std::nullopt;
      }
    }
  }
  return std::nullopt;
}

Plan Planner::heuristic_plan(const Record& record, Source source) const {
  std::vector<Measurement> failures = ledger_.failures(record);
  for (const Candidate& candidate : catalogue_.list()) {
    const std::string tag = catalogue_.tag(candidate);
    if (std::ranges::count(failures, tag, &Measurement::tag) > 0 || !filter_.admits(catalogue_, candidate)) continue;
    try {
      return unmeasured_plan(catalogue_, candidate, build(catalogue_, candidate), source);
    } catch (const std::exception& error) {
      failures.push_back({.tag = tag, .outcome = Outcome::build_failed, .message = error.what()});
    }
  }
  give_up(failures);
}

Plan Planner::plan_of(const Measurement& measurement) const {
  return {context_, problem_, build(catalogue_, catalogue_.find(measurement.tag).value()), measurement, Source::tuned};
}

void Planner::give_up(const std::vector<Measurement>& results) const {
  const std::string text = canonical_text(problem_);
  if (catalogue_.engine_count() == 0) fail(Status::unsupported, "none of the permitted engines applies to: {}", text);
  const std::string failures = failures_text(results);
  if (!failures.empty()) fail(Status::no_plan, "no candidate works for: {}{}", text, failures);
  if (!results.empty() && !results.front().ok())
    fail(Status::no_plan, "nothing was tried: {}", results.front().message);
  const auto needs_fast_math = [&](const Candidate& each) {
    return filter_.lacks_consent(catalogue_.notes(each) & kFastMath);
  };
  if (const auto all = catalogue_.list(); !all.empty() && std::ranges::all_of(all, needs_fast_math))
    fail(Status::no_plan, "all candidates of the permitted engines need math=fast: {}", text);
  fail(Status::no_plan, "the options permit no candidate for: {}", text);
}

}  // namespace hone::impl
