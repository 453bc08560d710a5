#include "tune/measure/measurer.h"

#include <algorithm>
#include <cmath>

#include "base/cancellation.h"
#include "base/fail.h"

namespace hone::impl {
namespace {

constexpr size_t kSurvivors = 4, kField = 12, kPaceSetters = 3;
// Seconds. Runs this long are not repeated heat after heat.
constexpr double kSlowRun = 0.1;

}  // namespace

std::vector<Measurement> Measurer::measure(std::span<const std::string> tags) {
  const size_t first = results_.size();
  std::vector<Entry> entries;
  for (size_t i = 0, next = 0; i < tags.size(); ++i, ++next) {
    if (next == entries.size()) entries = build(tags.subspan(i)), next = 0;
    results_.push_back(entries[next].result);
    if (entries[next].runner) admit({first + i, std::move(entries[next].runner)});
    report(results_[first + i]);
    // A slow problem is timed at once, so that a budget is not spent on checks alone.
    const bool due = field_.size() == kField || i + 1 == tags.size() || results_[first + i].seconds > kSlowRun;
    if (due && !field_.empty() && !field_.back().veteran) run_heat();
  }
  return {results_.end() - std::ssize(tags), results_.end()};
}

// The first few of `tags`, so that little is built in vain when a limit is reached.
std::vector<Entry> Measurer::build(std::span<const std::string> tags) {
  std::string reason = reason_to_stop(working_);
  const size_t count = size_t(settings_.threads) * (results_.empty() ? 1 : 2);
  std::vector<Entry> entries;
  const auto build_some = [&] {
    entries = builder_.build_all(tags.first(std::min(count, tags.size())), settings_.threads);
  };
  if (reason.empty() && complete(build_some)) return entries;
  if (reason.empty()) reason = reason_to_stop(working_);
  entries.clear();
  for (const std::string& tag : tags) entries.push_back({{tag, Outcome::skipped, reason}});
  return entries;
}

std::string Measurer::reason_to_stop(int64_t working) const {
  const std::string reason = settings_.reason_to_stop ? settings_.reason_to_stop(working) : "";
  return reason.empty() && abandoned_ ? "interrupted" : reason;
}

bool Measurer::complete(const std::function<void()>& step) {
  abandoned_ = abandoned_ || !Cancellation::run(settings_.abandon, step);
  return !abandoned_;
}

void Measurer::report(const Measurement& result) const {
  if (settings_.on_result && result.outcome != Outcome::skipped) settings_.on_result(result);
}

DeviceLock::Guard Measurer::take_turn() {
  return device_lock_.take([&] { return !reason_to_stop(0).empty(); });
}

void Measurer::admit(Entrant entrant) {
  Measurement& result = results_[entrant.index];
  const DeviceLock::Guard turn = take_turn();
  result.message = reason_to_stop(working_);
  if (!result.message.empty()) return;
  const auto trial = [&] { try_out(entrant); };
  const auto watched = [&] {
    settings_.crash_marker != nullptr ? settings_.crash_marker->watch(result.tag, trial) : trial();
  };
  if (!complete([&] { attempt(result, Outcome::run_failed, watched); }))
    result = {result.tag, Outcome::skipped, reason_to_stop(working_)};
  if (!result.ok()) return;
  ++working_;
  // Taken outside any round, this sample only serves to drop a clear loser, unless it is too dear to waste.
  if (result.seconds < kSlowRun) entrant.samples.clear();
  if (settings_.sampling == Sampling::race) field_.push_back(std::move(entrant));
}

void Measurer::try_out(Entrant& entrant) {
  Measurement& result = results_[entrant.index];
  const Verdict verdict = entrant.runner->check();
  result.outcome = verdict.right() ? Outcome::ok : Outcome::wrong;
  result.message = verdict.fault;
  result.error = verdict.error;
  if (!result.ok()) return;
  while (wants_sample(settings_.sampling, entrant.samples)) entrant.samples.push_back(sample(entrant));
  result.seconds = time_of(settings_.sampling, entrant.samples);
}

double Measurer::sample(const Entrant& entrant) {
  constexpr double kShortest = 1e-12;  // For a run that the clock did not see: times are divided by each other.
  const double seconds = entrant.runner->sample();
  if (!std::isfinite(seconds) || seconds < 0) invalid("its time came out as {} s", seconds);
  return results_[entrant.index].samples.emplace_back(std::max(seconds, kShortest));
}

std::optional<double> Measurer::take_sample(const Entrant& entrant) {
  throw_if_cancelled();
  std::optional<double> taken;
  Measurement& result = results_[entrant.index];
  if (!attempt(result, Outcome::run_failed, [&] { taken = sample(entrant); })) report(result);
  return taken;
}

double Measurer::seconds(const Entrant& entrant) const {
  return results_[entrant.index].ok() ? results_[entrant.index].seconds : HUGE_VAL;
}

void Measurer::run_round(std::span<Entrant* const> runners) {
  std::vector<std::pair<Entrant*, double>> taken;
  std::vector<double> ratios;
  const bool veterans = std::ranges::any_of(runners, &Entrant::veteran);
  for (Entrant* entrant : runners) {
    const std::optional<double> sample = take_sample(*entrant);
    if (!sample) continue;
    taken.emplace_back(entrant, *sample);
    if (entrant->veteran == veterans && !entrant->samples.empty() && seconds(*entrant) < kSlowRun)
      ratios.push_back(*sample / seconds(*entrant));
  }
  std::ranges::sort(ratios);
  const size_t count = ratios.size();
  const double pace = paces_.emplace_back(count == 0 ? 1 : std::sqrt(ratios[(count - 1) / 2] * ratios[count / 2]));
  for (const auto& [entrant, sample] : taken) {
    entrant->samples.push_back(sample / pace);
    results_[entrant->index].seconds = time_of(Sampling::race, entrant->samples);
  }
}

void Measurer::run_rounds() {
  const auto by_time = [&](const Entrant& entrant) { return seconds(entrant); };
  for (size_t round = 0;; ++round) {
    const double best = seconds(*std::ranges::min_element(field_, {}, by_time));
    std::vector<Entrant*> runners;
    size_t racing = 0;
    for (Entrant& entrant : field_) {
      if (!results_[entrant.index].ok() || (entrant.veteran && seconds(entrant) > kSlowRun)) continue;
      const bool races = still_racing(round, seconds(entrant), best);
      racing += races ? 1 : 0;
      if (races || (entrant.veteran && runners.size() < kPaceSetters)) runners.push_back(&entrant);
    }
    if (racing < (round < 3 ? 1 : 2)) break;
    // Whoever runs second may find the caches or the clock otherwise than the first did.
    if (round % 2 == 1) std::ranges::reverse(runners);
    run_round(runners);
  }
}

void Measurer::run_heat() {
  const DeviceLock::Guard turn = take_turn();
  const auto by_time = [&](const Entrant& entrant) { return seconds(entrant); };
  complete([&] { run_rounds(); });
  std::erase_if(field_, [&](const Entrant& entrant) { return !results_[entrant.index].ok(); });
  std::ranges::stable_sort(field_, {}, by_time);
  while (field_.size() > kSurvivors || (field_.size() > 1 && seconds(field_.back()) > 1.2 * seconds(field_.front())))
    field_.pop_back();
  for (Entrant& entrant : field_) entrant.veteran = true;
}

void Measurer::run_final() {
  for (int heat = 0; heat < 2 && field_.size() > 1; ++heat) {
    if (!reason_to_stop(0).empty()) break;
    run_heat();
  }
  double pace = paces_.empty() ? 1 : quantile(paces_, 0.25);
  // On a machine that is busy by fits, that could credit the winner with a time at which it never ran.
  const auto winner =
      std::ranges::min_element(results_, {}, [](const Measurement& m) { return m.ok() ? m.seconds : HUGE_VAL; });
  if (!paces_.empty() && winner->ok()) pace = std::max(pace, std::ranges::min(winner->samples) / winner->seconds);
  for (Measurement& result : results_) result.seconds *= pace;
  paces_.clear();
  field_.clear();
}

}  // namespace hone::impl
