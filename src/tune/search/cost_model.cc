#include "tune/search/cost_model.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hone::impl {
namespace {

// These bound the time of a choice.
constexpr size_t kFastestKept = 128, kLatestKept = 48, kOthersKept = 48, kPendingKept = 64;
// Of a relative's prediction, this much is expected to hold here.
constexpr float kKinship = 0.5F;
constexpr int kStepsToFitRelative = 10;

// The quantile of the normal distribution, as Tukey's lambda distribution approximates it.
double normal_quantile(double share) { return 4.91 * (std::pow(share, 0.14) - std::pow(1 - share, 0.14)); }

double expected_excess(GaussianProcess::Prediction prediction, double bar) {
  const double z = (prediction.mean - bar) / prediction.deviation / std::numbers::sqrt2;
  return prediction.deviation * (z * std::erfc(-z) + std::exp(-z * z) * std::numbers::inv_sqrtpi) / std::numbers::sqrt2;
}

struct Sample {
  std::vector<Point> points;
  std::vector<float> scores;  // Their ranks, as the quantiles of a normal distribution. The fastest has the highest.
};

Sample sample_of(std::span<const CostModel::Result> results) {
  const auto rank_of = [&](double seconds) {
    return std::ranges::lower_bound(results, seconds, {}, &CostModel::Result::seconds) - results.begin();
  };
  const double ranks = rank_of(HUGE_VAL) + 1;
  const size_t stride =
      1 + (std::max(results.size(), kFastestKept + kLatestKept) - kFastestKept - kLatestKept) / kOthersKept;
  Sample sample;
  for (size_t i = 0; i < results.size(); ++i) {
    if (i >= kFastestKept && results[i].age >= kLatestKept && i % stride != 0) continue;
    sample.points.push_back(*results[i].point);
    sample.scores.push_back(-normal_quantile((rank_of(results[i].seconds) + 0.5) / ranks));
  }
  return sample;
}

std::vector<GaussianProcess::Input> plain_inputs(const Traits& traits, std::span<const Point> points) {
  std::vector<GaussianProcess::Input> inputs;
  inputs.reserve(points.size());
  for (const Point& point : points) inputs.push_back({traits.of(point), {traits.leaning(point)}});
  return inputs;
}

}  // namespace

CostModel::CostModel(const Space& space, const ModelConstants& constants, std::span<const Relative> relatives)
    : traits_(space, constants), margin_(constants.margin), process_(traits_.prior_weights()) {
  for (const Relative& relative : relatives) {
    std::vector<Result> results;
    for (const auto& [point, cost] : relative) results.push_back({&point, cost, SIZE_MAX});
    const Sample sample = sample_of(results);
    const std::vector<GaussianProcess::Input> inputs = plain_inputs(traits_, sample.points);
    relatives_.emplace_back(traits_.prior_weights());
    for (int step = 0; step < kStepsToFitRelative; ++step) relatives_.back().fit(inputs, sample.scores);
  }
}

std::vector<GaussianProcess::Input> CostModel::inputs_of(std::span<const Point> points) const {
  std::vector<GaussianProcess::Input> inputs = plain_inputs(traits_, points);
  std::vector<std::vector<GaussianProcess::Prediction>> guesses;
  guesses.reserve(relatives_.size());
  for (const GaussianProcess& relative : relatives_) guesses.push_back(relative.predict(inputs));
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const auto& predictions : guesses)
      inputs[i].guesses.push_back(predictions[i].mean * kKinship / guesses.size());
  }
  return inputs;
}

void CostModel::fit(std::span<const Result> results, std::span<const Point* const> pending) {
  const Sample sample = sample_of(results);
  scores_ = sample.scores;
  process_.fit(inputs_of(sample.points), sample.scores);
  for (const Point* point : pending.last(std::min(pending.size(), kPendingKept)))
    process_.add_pending({traits_.of(*point)});
}

std::vector<double> CostModel::expected_improvement(std::span<const Point> points, size_t rank) const {
  const double bar = scores_[std::min(rank, scores_.size() - 1)] + margin_;
  std::vector<double> improvements(points.size());
  std::ranges::transform(process_.predict(inputs_of(points)), improvements.begin(),
                         [&](GaussianProcess::Prediction each) { return expected_excess(each, bar); });
  return improvements;
}

}  // namespace hone::impl
