#include "plan/planner.h"

#include <algorithm>

#include "engine/log.h"
#include "measure/kernel_runner.h"
#include "plan/ranking.h"
#include "problem/fail.h"
#include "problem/text.h"

namespace hone::impl {
namespace {

Problem checked_against_memory(Problem problem, const Device& device) {
  int64_t bytes = 0;
  for (const int64_t id : used_uids(problem)) bytes += id == uid::c ? 0 : tensor_of(problem, id).bytes();
  require_memory(device, bytes, "holding its tensors");
  return problem;
}

}  // namespace

Planner::Planner(std::shared_ptr<Context> context, Problem problem, Options options, Hooks hooks)
    : context_(std::move(context)),
      problem_(checked_against_memory(std::move(problem), *context_->device)),
      options_(std::move(options)),
      hooks_(std::move(hooks)),
      filter_(options_, hooks_.predicate),
      catalogue_(permitted_engines(*context_->device, options_), problem_, options_.cold_for(problem_)),
      key_{key_text(problem_), context_->device->fingerprint(), context_->device->threads(),
           options_.cold_for(problem_) ? "cold" : "hot"} {}

Plan Planner::plan() {
  Plan chosen = choose();
  if (info_wanted()) log_info(fmt::format("{}: {} ({})", canonical_text(problem_), chosen.description(), why_));
  return chosen;
}

Plan Planner::choose() {
  why_ = "the tag was asked for";
  if (auto plan = tagged_plan()) return std::move(*plan);
  why_ = "mode=heuristic";
  if (options_.mode == Mode::heuristic) return heuristic_plan({});
  const Record record = context_->store.load(key_);
  if (options_.mode == Mode::retune || (options_.mode == Mode::tune && !search_finished(record)))
    return tuned_plan(record);
  why_ = "the fastest in the store that the options permit";
  if (auto plan = stored_plan(record, Source::stored)) return std::move(*plan);
  if (options_.mode == Mode::tune) return tuned_plan(record);
  why_ = record.ranking.empty() ? "the store has no plan for it"
                                : "the stored plans are stale, or the options permit none";
  if (options_.mode == Mode::frozen) fail(Status::no_plan, "mode=frozen, and {}: {}", why_, canonical_text(problem_));
  return heuristic_plan(record);
}

std::optional<Plan> Planner::tagged_plan() const {
  if (options_.tag.empty()) return std::nullopt;
  const Catalogue all = catalogue_for_tag(*context_->device, problem_, options_.tag);
  if (const auto candidate = all.find(options_.tag)) {
    return Plan(context_, problem_, all.build(*candidate), {.tag = all.tag(*candidate)}, Source::tag);
  }
  warn(fmt::format("tag={} names no candidate for this problem, and is ignored: {}", printable(options_.tag, 200),
                   canonical_text(problem_)));
  return std::nullopt;
}

bool Planner::is_stale(const Measurement& result) const {
  for (size_t engine = 0; engine < catalogue_.engine_count(); ++engine) {
    const EngineInfo& info = catalogue_.info(engine);
    if (info.name == engine_of(result.tag)) return info.version != result.version || !catalogue_.find(result.tag);
  }
  return false;
}

bool Planner::admits(const Measurement& result) const {
  const auto candidate = catalogue_.find(result.tag);
  return candidate && filter_.admits(catalogue_, *candidate);
}

std::optional<Plan> Planner::stored_plan(const Record& record, Source source) const {
  for (const Measurement& result : record.ranking) {
    if (!result.ok()) break;
    const auto candidate = catalogue_.find(result.tag);
    if (is_stale(result)) {
      if (!candidate)
        warn(fmt::format("this release does not know the stored tag {}, so that is a miss: {}",
                         printable(result.tag, 200), key_.problem));
      return std::nullopt;
    }
    if (!candidate || !filter_.admits(catalogue_, *candidate)) continue;
    try {
      return Plan(context_, problem_, catalogue_.build(*candidate), result, source);
    } catch (const std::exception& error) {
      warn(fmt::format("the stored plan {} no longer builds: {}", result.tag, error.what()));
    }
  }
  return std::nullopt;
}

Plan Planner::heuristic_plan(const Record& record) const {
  std::vector<Measurement> failures;
  std::ranges::copy_if(record.ranking, std::back_inserter(failures),
                       [&](const auto& m) { return m.failed() && !is_stale(m); });
  for (const Candidate& candidate : catalogue_.list()) {
    const std::string tag = catalogue_.tag(candidate);
    if (std::ranges::count(failures, tag, &Measurement::tag) > 0 || !filter_.admits(catalogue_, candidate)) continue;
    try {
      return {context_, problem_, catalogue_.build(candidate), {.tag = tag}, Source::heuristic};
    } catch (const std::exception& error) {
      failures.push_back({.tag = tag, .outcome = Outcome::build_failed, .message = error.what()});
    }
  }
  give_up(failures);
}

bool Planner::search_finished(const Record& record) const {
  const std::string scope = filter_.scope();
  for (size_t engine = 0; engine < catalogue_.engine_count(); ++engine) {
    const EngineInfo& info = catalogue_.info(engine);
    const auto covers = [&](const FinishedSearch& done) {
      return done.engine == info.name && done.version == info.version && (done.scope.empty() || done.scope == scope);
    };
    if (std::ranges::none_of(record.finished, covers)) return false;
  }
  return true;
}

double Planner::seconds_spent() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

std::string Planner::reason_to_stop(int64_t working, double next_step) const {
  if (hooks_.interrupted && hooks_.interrupted()) return "interrupted";
  if (options_.max_plans && working >= *options_.max_plans) return "max_plans was reached";

  return options_.budget && seconds_spent() + next_step >= *options_.budget ? "the budget was spent" : "";
}

// The `leaders` of earlier tunings run again, so that old times and new can be compared.
Planner::Findings Planner::search(const Record& known, std::vector<std::string> leaders, Strategy strategy,
                                  bool list_the_rest) {
  const Device& device = *context_->device;
  if (!reason_to_stop(0).empty()) return {};
  Search search(catalogue_, strategy,
                [&](const Candidate& candidate) { return filter_.admits(catalogue_, candidate); });
  std::vector<std::string> tags = search.next(known.ranking);
  if (tags.empty()) return {{}, true};
  std::erase_if(leaders, [&](const std::string& tag) { return std::ranges::count(tags, tag) > 0; });
  // A new candidate goes first, so that even the smallest budget gets further each time.
  tags.insert(tags.begin() + 1, leaders.begin(), leaders.end());
  const int64_t repeats = known.ranking.empty() ? 0 : std::ssize(leaders);
  KernelRunner runner(device, problem_, &context_->store, options_.cold_for(problem_), hooks_.callers_tensors);
  // One more candidate, with the heat that follows it, takes about as long as the longest so far. The first does not
  // count, as it paid for the reference.
  double asked_at = 0, longest_step = 0;
  const auto ask = [&](int64_t working) {
    const double now = seconds_spent(), step = now - std::exchange(asked_at, now);
    if (working > 1) longest_step = std::max(longest_step, step);
    return reason_to_stop(working - repeats, longest_step);
  };
  Measurer measurer(
      [&](const std::string& tag) { return catalogue_.build(catalogue_.find(tag).value()); }, runner,
      {options_.sampling, [&](int64_t count, const auto& task) { device.host_parallel(count, task); }, ask});
  bool stopped = false;
  while (!tags.empty() && !stopped) {
    stopped = std::ranges::count(measurer.measure(tags), Outcome::skipped, &Measurement::outcome) > 0;
    if (!stopped) tags = search.next(combine(known.ranking, measurer.results()));
    std::erase_if(tags, [&](const std::string& tag) { return std::ranges::count(leaders, tag) > 0; });
  }
  measurer.run_final();
  Findings findings{measurer.results(), !stopped};
  for (Measurement& result : findings.results)
    result.version = catalogue_.info(catalogue_.find(result.tag)->engine).version;
  for (std::string& tag : list_the_rest ? search.passed_over() : std::vector<std::string>{}) {
    findings.results.push_back({std::move(tag), Outcome::skipped, "the search passed it over"});
  }
  return findings;
}

Record Planner::merged(Record record, const Findings& findings, bool afresh) const {
  const std::string incumbent = record.ranking.empty() ? "" : record.ranking.front().tag;
  std::erase_if(record.ranking,
                [&](const Measurement& old) { return is_stale(old) || (afresh && findings.finished && admits(old)); });
  record.ranking = combine(record.ranking, findings.results);
  std::erase_if(record.ranking, [](const Measurement& result) { return result.outcome == Outcome::skipped; });
  rank(record.ranking, incumbent);
  for (size_t engine = 0; findings.finished && engine < catalogue_.engine_count(); ++engine) {
    const FinishedSearch done{catalogue_.info(engine).name, catalogue_.info(engine).version, filter_.scope()};
    std::erase_if(record.finished,
                  [&](const FinishedSearch& old) { return old.engine == done.engine && old.scope == done.scope; });
    record.finished.push_back(done);
  }
  return record;
}

Plan Planner::tuned_plan(Record record) {
  std::erase_if(record.ranking, [&](const Measurement& result) { return is_stale(result); });
  std::vector<std::string> leaders;
  for (const Measurement& result : record.ranking) {
    if (result.ok() && leaders.size() < 2 && admits(result)) leaders.push_back(result.tag);
  }
  const bool afresh = options_.mode == Mode::retune || options_.stable_wins > 1;
  const Findings findings =
      search(afresh ? Record{} : record, leaders, options_.search.value_or(Strategy::guided), false);
  record = merged(std::move(record), findings, afresh);
  const auto timed = std::ranges::count_if(findings.results, &Measurement::ok);
  why_ = fmt::format("{} candidates timed{}", timed, findings.finished ? "" : "; the search was cut short");
  std::optional<Plan> plan = stored_plan(record, timed > 0 ? Source::tuned : Source::stored);
  const bool proven =
      options_.stable_wins == 1 ||
      (plan && findings.finished && context_->store.count_win(key_, plan->measurement().tag) >= options_.stable_wins);
  if (proven && (findings.finished || !findings.results.empty())) {
    context_->store.update(key_, [&](Record current) { return merged(std::move(current), findings, afresh); });
  }
  if (plan) return std::move(*plan);
  if (findings.finished) give_up(record.ranking);
  return heuristic_plan(record);
}

std::vector<Measurement> Planner::find() {
  Findings findings = search({}, {}, options_.search.value_or(Strategy::exhaustive), true);
  if (findings.results.empty() && !findings.finished) fail(Status::no_plan, "nothing was tried: {}", reason_to_stop(0));
  sort_by_time(findings.results);
  return findings.results;
}

Plan Planner::plan_of(const Measurement& measurement) const {
  return {context_, problem_, catalogue_.build(catalogue_.find(measurement.tag).value()), measurement, Source::tuned};
}

void Planner::give_up(const std::vector<Measurement>& results) const {
  const std::string text = canonical_text(problem_);
  if (catalogue_.engine_count() == 0) fail(Status::unsupported, "none of the permitted engines applies to: {}", text);
  const std::string failures = failures_text(results);
  if (!failures.empty()) fail(Status::no_plan, "no candidate works for: {}{}", text, failures);
  if (!results.empty() && !results.front().ok())
    fail(Status::no_plan, "nothing was tried: {}", results.front().message);
  fail(Status::no_plan, "the options permit no candidate for: {}", text);
}

}  // namespace hone::impl
