#include "tune/search/engine_explorer.h"

#include <algorithm>

#include "base/host.h"

namespace hone::impl {
namespace {

// A label that is a number counts as one, so that the model knows how far apart two are.
Dimension dimension_of(const Knob& knob) {
  Dimension dimension{std::string(knob.name), {}};
  for (const int64_t value : knob.values) {
    const auto number = knob.labels.empty() ? value : to_integer(knob.labels[value]);
    dimension.values.push_back(number ? Value(*number) : Value(std::string(knob.labels[value])));
  }
  return dimension;
}

Point point_of(const std::vector<Knob>& knobs, const Config& config) {
  Point point;
  point.reserve(knobs.size());
  for (const Knob& knob : knobs)
    point.push_back(std::ranges::find(knob.values, config[point.size()]) - knob.values.begin());
  return point;
}

}  // namespace

EngineExplorer::EngineExplorer(const Catalogue& catalogue, std::span<const Candidate> candidates)
    : catalogue_(catalogue),
      engine_(candidates.front().engine),
      space_(space_of(candidates)),
      explorer_(make_explorer(space_, Exploration::model, 0)) {}

Space EngineExplorer::space_of(std::span<const Candidate> candidates) {
  const std::vector<Knob>& knobs = catalogue_.space(engine_).knobs();
  std::vector<Dimension> dimensions(knobs.size());
  std::ranges::transform(knobs, dimensions.begin(), dimension_of);
  std::vector<Point> points;
  for (const Candidate& candidate : candidates)
    candidates_[points.emplace_back(point_of(knobs, candidate.config))] = candidate;
  return Space::of_points(std::move(dimensions), std::move(points));
}

std::vector<Candidate> EngineExplorer::next(std::span<const Measurement> results) {
  constexpr size_t kEnough = 56;
  // A batch is compiled at once, so it should keep the cores busy, but leave the model a few rounds to learn in.
  const size_t batch_size = std::clamp(usable_cpus(), 8, 16);
  size_t tried = 0;
  for (const Measurement& result : results) {
    const auto candidate = catalogue_.find(result.tag);
    if (!candidate || candidate->engine != engine_) continue;
    ++tried;
    const Point point = point_of(catalogue_.space(engine_).knobs(), candidate->config);
    if (candidates_.contains(point))
      explorer_->observe(point, result.ok() ? std::optional(result.seconds) : std::nullopt);
  }
  std::vector<Candidate> batch;
  for (const Point& point : explorer_->propose(std::min(batch_size, kEnough - std::min(tried, kEnough))))
    batch.push_back(candidates_.at(point));
  return batch;
}

}  // namespace hone::impl
