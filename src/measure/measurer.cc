#include "measure/measurer.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace hone::impl {
namespace {

constexpr size_t kSurvivors = 4, kField = 10;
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
    take_sample(entrant);
    while (settings_.sampling != Sampling::race && result.ok() && wants_sample(settings_.sampling, entrant.samples, 0))
      take_sample(entrant);
    if (result.ok()) ++working_;
    if (result.ok() && settings_.sampling == Sampling::race) field_.push_back(std::move(entrant));
  });
}

void Measurer::take_sample(Entrant& entrant) {
  Measurement& result = results_[entrant.index];
  attempt(result, Outcome::run_failed, [&] {
    entrant.samples.push_back(entrant.sample());
    const double time = time_of(settings_.sampling, entrant.samples);
    result.seconds = entrant.veteran ? std::min(result.seconds, time) : time;
  });
}

double Measurer::seconds(const Entrant& entrant) const {
  return results_[entrant.index].ok() ? results_[entrant.index].seconds : HUGE_VAL;
}

void Measurer::run_heat() {
  for (bool sampled = true; std::exchange(sampled, false);) {
    // The leader of this heat, not of all time: the machine may be slower now than it was.
    double best = HUGE_VAL;
    for (const Entrant& entrant : field_) {
      const bool known = entrant.samples.empty() || !results_[entrant.index].ok();
      best = std::min(best, !known                        ? std::ranges::min(entrant.samples)
                            : seconds(entrant) > kSlowRun ? seconds(entrant)
                                                          : HUGE_VAL);
    }
    for (Entrant& entrant : field_) {
      const bool known_and_slow = entrant.veteran && seconds(entrant) > kSlowRun;
      if (!results_[entrant.index].ok() || known_and_slow || !wants_sample(Sampling::race, entrant.samples, best))
        continue;
      take_sample(entrant);
      sampled = true;
    }
  }
  keep_survivors();
}

void Measurer::keep_survivors() {
  std::erase_if(field_, [&](const Entrant& entrant) { return !results_[entrant.index].ok(); });
  // If the veterans ran slower than before, the newcomers get the same allowance.
  double slowdown = HUGE_VAL;
  for (const Entrant& entrant : field_) {
    if (entrant.veteran && !entrant.samples.empty())
      slowdown = std::min(slowdown, std::ranges::min(entrant.samples) / seconds(entrant));
  }
  const auto standing = [&](const Entrant& entrant) {
    return seconds(entrant) / (entrant.veteran || !std::isfinite(slowdown) ? 1 : slowdown);
  };
  std::ranges::stable_sort(field_, {}, standing);
  while (field_.size() > kSurvivors || (field_.size() > 1 && standing(field_.back()) > 1.25 * standing(field_.front())))
    field_.pop_back();
  for (Entrant& entrant : field_) {
    entrant.samples.clear();
    entrant.veteran = true;
  }
}

void Measurer::run_final() {
  for (int heat = 0; heat < 2 && field_.size() > 1; ++heat) run_heat();
}

}  // namespace hone::impl
