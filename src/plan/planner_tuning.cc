// The half of the planner that measures.
#include <algorithm>

#include "base/fail.h"
#include "base/host.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "plan/planner.h"
#include "plan/problem_builder.h"
#include "plan/ranking.h"
#include "plan/variant.h"
#include "tune/measure/fields.h"

namespace hone::impl {

Builder* Planner::builder() {
  const auto open = [&] {
    builder_ = problem_builder(*context_, problem_, options_, catalogue_, hooks_.callers_tensors);
  };
  if (!builder_) budget_.run(open);
  return builder_.get();
}

std::string Planner::reason_to_stop(int64_t working, double next_step) const {
  if (budget_.is_interrupted()) return "interrupted";
  if (options_.max_plans && working >= *options_.max_plans) return "max_plans was reached";
  if (hooks_.glance && working >= 1) return "one was enough";
  return budget_.reason_to_stop(next_step);
}

Measurer::Settings Planner::measuring(std::function<std::string(int64_t)> reason_to_stop) const {
  const int threads = context_->device->threads();
  return {options_.sampling, threads > 0 ? threads : usable_cpus(), options_.device, std::move(reason_to_stop),
          [this] { return budget_.must_abandon(); }};
}

std::optional<Measurement> Planner::tune_stages(const Record& record) {
  const auto stop = [&] { return hooks_.glance || !reason_to_stop(-1).empty(); };
  const Measurement* best = tuning_record_.best_admitted(record);
  if (best == nullptr || !catalogue_.info(catalogue_.find(best->tag)->engine).staged) return std::nullopt;
  if (builder_ && !budget_.is_interrupted()) builder_->hand_over(best->tag);
  if (stop()) return std::nullopt;
  std::optional<std::vector<WorkSize>> sizes;
  try {
    const Built built = selector_.build(catalogue_, catalogue_.find(best->tag).value());
    if (stages_.is_settled(*built.kernel) || builder() == nullptr) return std::nullopt;
    DeviceLock lock(options_.device);
    const DeviceLock::Guard locked = lock.take(stop);
    budget_.run([&] { sizes = stages_.tune(best->tag, *built.kernel, *builder_, stop); });
  } catch (const Error& error) {
    warn(fmt::format("the local sizes of {} cannot be tuned: {}", best->tag, error.what()));
  }
  if (!sizes) return std::nullopt;
  // A size is kept only if it has beaten the one before in interleaved rounds, so a longer time now is only drift.
  const std::string variant = Variant{best->tag, *sizes}.text();
  Measurement again = Measurer(*builder_, measuring({})).measure({&variant, 1}).front();
  again.tag = best->tag;
  again.version = best->version;
  return again.ok() && again.seconds < best->seconds ? again : *best;
}

// The `leaders` of earlier tunings run again, so that old times and new can be compared.
Findings Planner::search(const Record& known, std::vector<std::string> leaders, Strategy strategy, bool list_the_rest,
                         bool rerun_leaders) {
  if (!reason_to_stop(0).empty()) return {};
  Search search(
      catalogue_, strategy, [&](const Candidate& candidate) { return filter_.admits(catalogue_, candidate); },
      std::bind_front(&Thrift::surcharge, &selector_.thrift()));
  std::vector<std::string> tags = search.next(known.ranking);
  if (tags.empty() && !rerun_leaders) return {{}, true};
  if (builder() == nullptr) return {};
  std::erase_if(leaders, [&](const std::string& tag) { return std::ranges::count(tags, tag) > 0; });
  // A new candidate goes first, so that even the smallest budget gets further each time.
  tags.insert(tags.begin() + (tags.empty() ? 0 : 1), leaders.begin(), leaders.end());
  const int64_t repeats = known.ranking.empty() ? 0 : std::ssize(leaders);
  // Part of a budget is kept for the winner's local sizes.
  const bool staged = catalogue_.has_stages() && options_.lws != Breadth::none && !hooks_.glance;
  const double kept = staged && !list_the_rest ? options_.budget.value_or(0) / 4 : 0;
  // One more candidate, with the rounds that follow it, takes about as long as the longest so far. The first does not
  // count, as it paid for the reference.
  double asked_at = 0, longest_step = 0;
  const auto ask = [&](int64_t working) {
    const double now = budget_.seconds_spent(), step = now - std::exchange(asked_at, now);
    if (working > 1) longest_step = std::max(longest_step, step);
    return reason_to_stop(working - repeats, longest_step + kept);
  };
  Measurer::Settings settings = measuring(ask);
  // Beside a worker's compiler, a write to the store costs nothing. In this process it costs more than a candidate.
  constexpr double kBetweenCheckpoints = 2, kSlowerThanAWrite = 0.1;
  std::vector<Measurement> unsaved;
  Stopwatch since_saved;
  std::optional<CrashMarker> crash_marker;
  if (!list_the_rest && options_.stable_wins == 1) {
    settings.on_result = [&](const Measurement& result) {
      // First samples must not replace the times of an earlier race.
      if (result.ok() && (options_.mode == Mode::retune || std::ranges::count(leaders, result.tag) > 0)) return;
      unsaved.push_back(result);
      if (!builder_->isolated() && result.seconds < kSlowerThanAWrite && since_saved.seconds() < kBetweenCheckpoints)
        return;
      tuning_record_.save({tuning_record_.with_versions(std::exchange(unsaved, {}))}, false);
      since_saved = {};
    };
    const Fields key{key_.problem, key_.device, std::to_string(key_.threads), key_.cache};
    if (builder_->isolated()) settings.crash_marker = &crash_marker.emplace(context_->store, packed(key));
  }
  Measurer measurer(*builder_, settings);
  bool stopped = false;
  while (!tags.empty() && !stopped) {
    stopped = std::ranges::count(measurer.measure(tags), Outcome::skipped, &Measurement::outcome) > 0;
    if (!stopped) tags = search.next(combine(known.ranking, measurer.results()));
    std::erase_if(tags, [&](const std::string& tag) { return std::ranges::count(leaders, tag) > 0; });
  }
  measurer.run_final();
  Findings findings{tuning_record_.with_versions(measurer.results()),
                    !stopped && std::ranges::none_of(measurer.results(), &Measurement::lacked_memory)};
  for (std::string& tag : list_the_rest ? search.passed_over() : std::vector<std::string>{}) {
    findings.results.push_back({std::move(tag), Outcome::skipped, "the search passed it over"});
  }
  return findings;
}

Plan Planner::tuned_plan(Record record, const std::string& successor) {
  std::erase_if(record.ranking, [&](const Measurement& result) { return tuning_record_.is_stale(result); });
  std::vector<std::string> leaders;
  for (const Measurement& result : record.ranking) {
    if (result.ok() && leaders.size() < 2 && tuning_record_.admits(result)) leaders.push_back(result.tag);
  }
  // A leaner plan than those may be the one in use.
  for (const Measurement& result : selector_.preferred(record.ranking)) {
    if (!result.ok() || !tuning_record_.admits(result)) continue;
    if (std::ranges::count(leaders, result.tag) == 0) leaders.push_back(result.tag);
    break;
  }
  if (!successor.empty() && std::ranges::count(leaders, successor) == 0) leaders.push_back(successor);
  const bool afresh = options_.mode == Mode::retune || options_.stable_wins > 1;
  Findings findings = search(afresh ? Record{} : record, leaders, options_.search.value_or(Strategy::guided), false,
                             !successor.empty());
  if (const auto refined = tune_stages(tuning_record_.merged(record, findings, afresh)))
    findings.results = combine(findings.results, {&*refined, 1});
  if (hooks_.tuned) hooks_.tuned(problem_, findings.results);
  record = tuning_record_.merged(std::move(record), findings, afresh);

  const auto timed = std::ranges::count_if(findings.results, &Measurement::ok);
  why_ = fmt::format("{} candidates timed{}", timed, findings.finished ? "" : "; the search was cut short");
  std::optional<Plan> plan = stored_plan(record, timed > 0 ? Source::tuned : Source::stored);
  cut_short_ = !findings.finished || (plan && !stages_.is_settled(plan->kernel()));
  const bool proven =
      options_.stable_wins == 1 ||
      (plan && findings.finished && context_->store.count_win(key_, plan->measurement().tag) >= options_.stable_wins);
  if (proven && (findings.finished || !findings.results.empty()))
    tuning_record_.save(findings, afresh, plan ? plan->measurement().tag : "");
  if (plan) return std::move(*plan);
  if (findings.finished) give_up(record.ranking);
  return untuned_plan(record);
}

std::vector<Measurement> Planner::find() {
  if (!options_.tag.empty()) tagged_plan();  // All candidates are ranked, but a slip in the tag is still refused.
  Findings findings = search({}, {}, options_.search.value_or(Strategy::exhaustive), true);
  if (findings.results.empty() && !findings.finished) fail(Status::no_plan, "nothing was tried: {}", reason_to_stop(0));
  sort_by_time(findings.results);
  return findings.results;
}

}  // namespace hone::impl
