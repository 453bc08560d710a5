#include "plan/custom/space_tuner.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/host.h"
#include "plan/custom/earlier_searches.h"

namespace hone::impl {
namespace {

// The model's search also reaches every point in the end, so it is the default whenever a limit may come first.
Exploration default_exploration(const Space& space, const SpaceTuning& tuning, size_t stored) {
  constexpr double kMostWithoutLimit = 1000;
  const double affordable = tuning.max_evaluations > 0 ? double(tuning.max_evaluations) : kMostWithoutLimit;
  const bool covered = tuning.budget == 0 && space.size().admitted - double(stored) <= affordable;
  return covered ? Exploration::exhaustive : Exploration::model;
}

std::optional<double> time_if_ok(const Measurement& result) {
  return result.ok() ? std::optional(result.seconds) : std::nullopt;
}

// Earlier tunings may have had other values, or the knobs in another order. A result in this order is preferred.
std::vector<Measurement> one_for_each_point(const Space& space, std::vector<Measurement> stored) {
  std::map<std::string, Measurement> by_tag;
  for (Measurement& result : stored) {
    const std::optional<Point> point = space.find(result.tag);
    if (!point) continue;
    const std::string tag = space.tag(*point);
    if (std::exchange(result.tag, tag) == tag || !by_tag.contains(tag)) by_tag[tag] = std::move(result);
  }
  stored.clear();
  for (auto& [tag, result] : by_tag) stored.push_back(std::move(result));
  return stored;
}

std::vector<Relative> relatives_in(const Space& space, const SpaceTuning& tuning) {
  std::vector<std::vector<Measurement>> searches = results_of_relatives(tuning);
  searches.insert(searches.begin(), tuning.relative);
  std::vector<Relative> relatives;
  for (std::vector<Measurement>& results : searches) {
    Relative relative;
    for (const Measurement& result : one_for_each_point(space, std::move(results)))
      relative.push_back({space.find(result.tag).value(), result.ok() ? result.seconds : HUGE_VAL});
    std::ranges::stable_sort(relative, {}, &Observation::cost);
    if (!relative.empty() && relative.front().cost < HUGE_VAL) relatives.push_back(std::move(relative));
  }
  return relatives;
}

}  // namespace

void apply_options(const Options& options, Tuning& tuning) {
  tuning.threads = options.threads.value_or(usable_cpus());
  if (options.budget) tuning.budget = std::max(*options.budget, 1e-9);
  tuning.sampling = options.sampling;
  tuning.timeout = options.timeout;
}

SpaceResults tune_space(const Space& space, Builder& builder, const SpaceTuning& tuning) {
  StoredMeasurer measurer(builder, tuning);
  SpaceResults found{one_for_each_point(space, measurer.stored())};
  found.stored = found.results.size();
  found.exploration = tuning.exploration.value_or(default_exploration(space, tuning, found.stored));
  if (tuning.on_start) tuning.on_start(found);
  const bool any_works = std::ranges::any_of(found.results, &Measurement::ok);
  if (tuning.effort == Effort::frozen || (tuning.effort == Effort::once && any_works && was_concluded(space, tuning)))
    return found;
  const bool learns = found.exploration == Exploration::local || found.exploration == Exploration::model;
  const auto explorer = make_explorer(space, found.exploration, tuning.seed,
                                      learns ? relatives_in(space, tuning) : std::vector<Relative>());
  std::set<std::string> known;
  for (const Measurement& result : found.results) {
    explorer->observe(space.find(result.tag).value(), time_if_ok(result));
    known.insert(result.tag);
  }

  std::vector<Point> waiting, postponed, points;
  for (const std::string& tag : measurer.postponed()) {
    const std::optional<Point> point = space.find(tag);
    if (point && known.insert(space.tag(*point)).second)
      explorer->observe(postponed.emplace_back(*point), std::nullopt);
  }
  for (const Point& point : tuning.first) {
    if (known.insert(space.tag(point)).second) waiting.push_back(point);
  }
  std::vector<std::optional<double>> told;  // What the explorer last heard of each point: a race refines its times.
  for (size_t count = 0; (count = measurer.batch_size()) > 0;) {
    if (waiting.empty()) waiting = explorer->propose(count);
    if (waiting.empty() && !postponed.empty()) {
      waiting = {postponed.front()};
      postponed.erase(postponed.begin());
    }
    if (waiting.empty()) break;
    std::vector<std::string> tags;
    for (; !waiting.empty() && tags.size() < count; waiting.erase(waiting.begin()))
      tags.push_back(space.tag(points.emplace_back(waiting.front())));
    if (measurer.results().empty()) note_as_relative(tuning);
    measurer.measure(tags);
    told.resize(points.size(), -1.0);
    for (size_t i = 0; i < points.size(); ++i) {
      const Measurement& result = measurer.results()[i];
      const std::optional<double> seconds = time_if_ok(result);
      if (std::exchange(told[i], seconds) == seconds) continue;
      explorer->observe(points[i], seconds);
      if (seconds && tuning.on_result) tuning.on_result(result);
    }
  }
  measurer.finish();
  if (tuning.effort == Effort::once && !(tuning.interrupted && tuning.interrupted())) note_as_concluded(space, tuning);
  std::ranges::copy_if(measurer.results(), std::back_inserter(found.results),
                       [](const Measurement& result) { return result.outcome != Outcome::skipped; });
  return found;
}

}  // namespace hone::impl
