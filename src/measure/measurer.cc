#include "measure/measurer.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace hone::impl {
namespace {

constexpr size_t kSurvivors = 4, kField = 12, kPaceSetters = 3;
// Seconds. Runs this long are not repeated heat after heat.
constexpr double kSlowRun = 0.1;

// One bad candidate costs one candidate: whatever it throws becomes its result.
template <class Action>
void attempt(Measurement& result, Outcome failure, const Action& action) {
  try {
    action();
    return;
  } catch (const std::exception& error) {
    result.message = error.what();
  } catch (...) {
    result.message = "threw something that is no std::exception";
  }
  result.outcome = failure;
  result.seconds = 0;
}

}  // namespace

std::vector<Measurement> Measurer::measure(std::span<const std::string> tags) {
  const size_t first = results_.size();
  for (const std::string& tag : tags) results_.push_back({.tag = tag});
  std::vector<Built> built(tags.size());
  settings_.parallel_for(std::ssize(tags), [&](int64_t i) {
    const auto start = std::chrono::steady_clock::now();
    attempt(results_[first + i], Outcome::build_failed, [&] { built[i] = builder_(tags[i]); });
    results_[first + i].build_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  });
  for (size_t i = 0; i < tags.size(); ++i) {
    if (!results_[first + i].failed()) admit(first + i, std::exchange(built[i], {}));
    // A slow problem is timed at once, so that a budget is not spent on checks alone.
    const bool due = field_.size() == kField || i + 1 == tags.size() || results_[first + i].seconds > kSlowRun;
    if (due && !field_.empty() && !field_.back().veteran) run_heat();
  }
  return {results_.end() - std::ssize(tags), results_.end()};
}

void Measurer::admit(size_t index, const Built& built) {
  Measurement& result = results_[index];
  result.notes = built.engine->notes;
  result.workspace = built.kernel->workspace_size();
  if (settings_.reason_to_stop) result.message = settings_.reason_to_stop(working_);
  if (!result.message.empty()) return;
  attempt(result, Outcome::run_failed, [&] {
    const Verdict verdict = runner_.check(built);
    result.outcome = verdict.right() ? Outcome::ok : Outcome::wrong;
    result.message = verdict.fault;
    result.error = verdict.error;
    if (!result.ok()) return;
    Entrant entrant{index, runner_.sampler(built)};
    while (wants_sample(settings_.sampling, entrant.samples)) entrant.samples.push_back(entrant.sample());
    result.seconds = time_of(settings_.sampling, entrant.samples);
    ++working_;
    // Taken outside any round, this sample only serves to drop a clear loser, unless it is too dear to waste.
    if (result.seconds < kSlowRun) entrant.samples.clear();
    if (settings_.sampling == Sampling::race) field_.push_back(std::move(entrant));
  });
}

std::optional<double> Measurer::take_sample(const Entrant& entrant) {
  std::optional<double> sample;
  attempt(results_[entrant.index], Outcome::run_failed, [&] { sample = entrant.sample(); });
  return sample;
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

void Measurer::run_heat() {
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
  std::erase_if(field_, [&](const Entrant& entrant) { return !results_[entrant.index].ok(); });
  std::ranges::stable_sort(field_, {}, by_time);
  while (field_.size() > kSurvivors || (field_.size() > 1 && seconds(field_.back()) > 1.2 * seconds(field_.front())))
    field_.pop_back();
  for (Entrant& entrant : field_) entrant.veteran = true;
}

void Measurer::run_final() {
  for (int heat = 0; heat < 2 && field_.size() > 1; ++heat) {
    if (settings_.reason_to_stop && !settings_.reason_to_stop(0).empty()) break;
    run_heat();
  }
  const double pace = paces_.empty() ? 1 : quantile(paces_, 0.25);
  for (Measurement& result : results_) result.seconds *= pace;
  paces_.clear();
  field_.clear();
}

}  // namespace hone::impl
