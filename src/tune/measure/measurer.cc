#include "tune/measure/measurer.h"

#include <algorithm>
#include <cmath>

#include "base/cancellation.h"
#include "base/fail.h"

namespace hone::impl {
namespace {

constexpr size_t kBatchSize = 12, kMostIncumbents = 4;
constexpr double kIncumbentMargin = 1.2;  // A candidate that is slower than the best by more is not kept as one.
constexpr size_t kDriftProbes = 3;        // So many incumbents run in every round, even once they are eliminated.
// Seconds. Runs this long are not repeated batch after batch.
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
    const bool due = batch_.size() == kBatchSize || i + 1 == tags.size() || results_[first + i].seconds > kSlowRun;
    if (due && !batch_.empty() && !batch_.back().incumbent) race_batch();
  }
  return {results_.end() - std::ssize(tags), results_.end()};
}

// The first few of `tags`, so that little is built in vain when a limit is reached.
std::vector<Entry> Measurer::build(std::span<const std::string> tags) {
  std::string reason = reason_to_stop(working_);
  const size_t count = size_t(settings_.threads) * (results_.empty() ? 1 : 2);
  std::vector<Entry> entries;
  const std::span<const std::string> first = tags.first(std::min(count, tags.size()));
  if (reason.empty() && complete(first, [&] { entries = builder_.build_all(first, settings_.threads); }))
    return entries;
  if (reason.empty()) reason = reason_to_stop(working_);
  entries.clear();
  for (const std::string& tag : tags) entries.push_back({{tag, Outcome::skipped, reason}});
  return entries;
}

std::string Measurer::reason_to_stop(int64_t working) const {
  const std::string reason = settings_.reason_to_stop ? settings_.reason_to_stop(working) : "";
  return reason.empty() && abandoned_ ? "interrupted" : reason;
}

bool Measurer::complete(std::span<const std::string> tags, const std::function<void()>& step) {
  if (abandoned_) return false;
  if (settings_.in_progress != nullptr) settings_.in_progress->set(tags);
  abandoned_ = !Cancellation::run(settings_.abandon, step);
  if (settings_.in_progress != nullptr && !abandoned_) settings_.in_progress->set({});
  return !abandoned_;
}

void Measurer::report(const Measurement& result) const {
  if (settings_.on_result && result.outcome != Outcome::skipped) settings_.on_result(result);
}

DeviceLock::Guard Measurer::lock_device() {
  return device_lock_.take([&] { return !reason_to_stop(0).empty(); });
}

void Measurer::admit(Contender contender) {
  Measurement& result = results_[contender.index];
  const DeviceLock::Guard locked = lock_device();
  result.message = reason_to_stop(working_);
  if (!result.message.empty()) return;
  const auto trial = [&] { check_and_time(contender); };
  const auto watched = [&] {
    settings_.crash_marker != nullptr ? settings_.crash_marker->watch(result.tag, trial) : trial();
  };
  if (!complete({&result.tag, 1}, [&] { attempt(result, Outcome::run_failed, watched); }))
    result = {result.tag, Outcome::skipped, reason_to_stop(working_)};
  if (!result.ok()) return;
  ++working_;
  // The first sample belongs to no round, so it only serves to eliminate a clear loser. A slow one is kept, as it costs
  // too much to repeat.
  if (result.seconds < kSlowRun) contender.samples.clear();
  if (settings_.sampling == Sampling::race) batch_.push_back(std::move(contender));
}

void Measurer::check_and_time(Contender& contender) {
  Measurement& result = results_[contender.index];
  const Verdict verdict = contender.runner->check();
  result.outcome = verdict.right() ? Outcome::ok : Outcome::wrong;
  result.message = verdict.fault;
  result.error = verdict.error;
  if (!result.ok()) return;
  while (wants_sample(settings_.sampling, contender.samples)) contender.samples.push_back(sample(contender));
  result.seconds = time_of(settings_.sampling, contender.samples);
}

double Measurer::sample(const Contender& contender) {
  constexpr double kShortest = 1e-12;  // For a run that the clock did not see: times are divided by each other.
  const double seconds = contender.runner->sample();
  if (!std::isfinite(seconds) || seconds < 0) invalid("its time came out as {} s", seconds);
  return results_[contender.index].samples.emplace_back(std::max(seconds, kShortest));
}

std::optional<double> Measurer::try_sample(const Contender& contender) {
  throw_if_cancelled();
  std::optional<double> taken;
  Measurement& result = results_[contender.index];
  if (!attempt(result, Outcome::run_failed, [&] { taken = sample(contender); })) report(result);
  return taken;
}

double Measurer::seconds(const Contender& contender) const {
  return results_[contender.index].ok() ? results_[contender.index].seconds : HUGE_VAL;
}

std::vector<size_t> Measurer::schedule(size_t round) const {
  double best = HUGE_VAL;
  for (const Contender& contender : batch_) best = std::min(best, seconds(contender));
  std::vector<size_t> listed;
  size_t racing = 0;
  for (size_t i = 0; i < batch_.size(); ++i) {
    const Contender& contender = batch_[i];
    if (!results_[contender.index].ok() || (contender.incumbent && seconds(contender) > kSlowRun)) continue;
    const bool races = still_racing(round, seconds(contender), best);
    racing += races ? 1 : 0;
    if (races || (contender.incumbent && listed.size() < kDriftProbes)) listed.push_back(i);
  }
  // One that is left alone has won, but its time still needs a few samples.
  constexpr size_t kFewestRounds = 3;
  if (racing < (round < kFewestRounds ? 1 : 2)) listed.clear();
  return listed;
}

// The drift is the median over the incumbents or, in the first batch, over all that have a time from earlier rounds.
void Measurer::correct_for_drift(const Rounds::Round& round) {
  bool any_incumbent = false;
  for (size_t i = 0; i < batch_.size(); ++i) any_incumbent = any_incumbent || (batch_[i].incumbent && round[i]);
  std::vector<double> ratios;
  for (size_t i = 0; i < batch_.size(); ++i) {
    const Contender& contender = batch_[i];
    const std::optional<double>& taken = round[i];
    if (taken && contender.incumbent == any_incumbent && !contender.samples.empty() && seconds(contender) < kSlowRun)
      ratios.push_back(*taken / seconds(contender));
  }
  std::ranges::sort(ratios);
  const size_t count = ratios.size();
  const double drift = drifts_.emplace_back(count == 0 ? 1 : std::sqrt(ratios[(count - 1) / 2] * ratios[count / 2]));
  for (size_t i = 0; i < batch_.size(); ++i) {
    const std::optional<double>& taken = round[i];
    if (!taken) continue;
    batch_[i].samples.push_back(*taken / drift);
    results_[batch_[i].index].seconds = time_of(Sampling::race, batch_[i].samples);
  }
}

void Measurer::race_batch() {
  const DeviceLock::Guard locked = lock_device();
  Rounds rounds(batch_.size());
  const auto next = [&] {
    if (rounds.count() > 0) correct_for_drift(rounds.last());
    return schedule(rounds.count());
  };
  complete({}, [&] { rounds.run([&](size_t i) { return try_sample(batch_[i]); }, next); });
  std::erase_if(batch_, [&](const Contender& contender) { return !results_[contender.index].ok(); });
  std::ranges::stable_sort(batch_, {}, [&](const Contender& contender) { return seconds(contender); });
  while (batch_.size() > kMostIncumbents ||
         (batch_.size() > 1 && seconds(batch_.back()) > kIncumbentMargin * seconds(batch_.front())))
    batch_.pop_back();
  for (Contender& contender : batch_) contender.incumbent = true;
}

void Measurer::run_final() {
  for (int repeat = 0; repeat < 2 && batch_.size() > 1; ++repeat) {
    if (!reason_to_stop(0).empty()) break;
    race_batch();
  }
  double drift = drifts_.empty() ? 1 : quantile(drifts_, 0.25);
  // On a machine whose load comes and goes, this scaling could credit the winner with a time at which it never ran.
  const auto winner =
      std::ranges::min_element(results_, {}, [](const Measurement& m) { return m.ok() ? m.seconds : HUGE_VAL; });
  if (!drifts_.empty() && winner->ok()) drift = std::max(drift, std::ranges::min(winner->samples) / winner->seconds);
  for (Measurement& result : results_) result.seconds *= drift;
  drifts_.clear();
  batch_.clear();
}

}  // namespace hone::impl
