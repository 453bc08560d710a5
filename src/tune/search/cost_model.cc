#include "tune/search/cost_model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace hone::impl {
namespace {

// These bound the time of a choice.
constexpr size_t kFastestKept = 128, kLatestKept = 48, kOthersKept = 48, kPendingKept = 64;
// The prior weight of each kind of trait, if there were one knob.
constexpr float kSwitchWeight = 0.9F, kIdentityWeight = 0.6F, kOrderWeight = 1.3F, kPowerOfTwoWeight = 0.8F;

// From 0 to 1: numbers by size, and other values as they are listed.
std::vector<float> order_of(const std::vector<Value>& values) {
  std::vector<std::pair<double, size_t>> sorted;
  for (const Value& value : values) {
    const auto* whole = std::get_if<int64_t>(&value);
    const auto* real = std::get_if<double>(&value);
    sorted.emplace_back(whole != nullptr ? *whole : real != nullptr ? *real : 0, sorted.size());
  }
  std::ranges::sort(sorted);
  std::vector<float> order(values.size());
  for (size_t rank = 0; rank < sorted.size(); ++rank) order[sorted[rank].second] = rank / (sorted.size() - 1.0);
  return order;
}

bool is_power_of_two(const Value& value) {
  const auto* whole = std::get_if<int64_t>(&value);
  return whole != nullptr && std::has_single_bit(static_cast<uint64_t>(*whole));
}

// The quantile of the normal distribution, as Tukey's lambda distribution approximates it.
double normal_quantile(double share) { return 4.91 * (std::pow(share, 0.14) - std::pow(1 - share, 0.14)); }

double expected_excess(GaussianProcess::Prediction prediction, double bar) {
  const double z = (prediction.mean - bar) / prediction.deviation / std::numbers::sqrt2;
  return prediction.deviation * (z * std::erfc(-z) + std::exp(-z * z) * std::numbers::inv_sqrtpi) / std::numbers::sqrt2;
}

}  // namespace

CostModel::CostModel(const Space& space) : process_(add_traits(space)) {}

// Returns their prior weights. Hardware is made of powers of two, so those are often alike though far apart.
std::vector<float> CostModel::add_traits(const Space& space) {
  const std::vector<Dimension>& dimensions = space.dimensions();
  const auto knobs = std::ranges::count_if(dimensions, [](const Dimension& each) { return each.values.size() > 1; });
  std::vector<float> weights;
  for (size_t dimension = 0; dimension < dimensions.size(); ++dimension) {
    const auto add = [&](std::vector<float> by_place, float weight) {
      if (std::ranges::min(by_place) == std::ranges::max(by_place)) return;
      traits_.push_back({dimension, std::move(by_place)});
      weights.push_back(weight / knobs);
    };
    const std::vector<Value>& values = dimensions[dimension].values;
    std::vector<float> identities, powers;
    for (const Value& value : values) {
      identities.push_back(identities.size());
      powers.push_back(is_power_of_two(value) ? 1 : 0);
    }
    add(std::move(identities), values.size() == 2 ? kSwitchWeight : kIdentityWeight);
    if (values.size() <= 2) continue;
    add(order_of(values), kOrderWeight);
    add(std::move(powers), kPowerOfTwoWeight);
  }
  return weights;
}

Features CostModel::features_of(const Point& point) const {
  Features features(traits_.size());
  std::ranges::transform(traits_, features.begin(),
                         [&](const Trait& trait) { return trait.by_place[point[trait.dimension]]; });
  return features;
}

void CostModel::fit(std::span<const Result> results, std::span<const Point* const> pending) {
  const auto rank_of = [&](double seconds) {
    return std::ranges::lower_bound(results, seconds, {}, &Result::seconds) - results.begin();
  };
  const double ranks = rank_of(HUGE_VAL) + 1;
  const size_t stride =
      1 + (std::max(results.size(), kFastestKept + kLatestKept) - kFastestKept - kLatestKept) / kOthersKept;
  std::vector<Features> inputs;
  std::vector<float> targets;
  for (size_t i = 0; i < results.size(); ++i) {
    if (i >= kFastestKept && results[i].age >= kLatestKept && i % stride != 0) continue;
    inputs.push_back(features_of(*results[i].point));
    targets.push_back(-normal_quantile((rank_of(results[i].seconds) + 0.5) / ranks));
  }
  best_ = targets.front();
  process_.fit(inputs, targets);
  for (const Point* point : pending.last(std::min(pending.size(), kPendingKept)))
    process_.add_pending(features_of(*point));
}

std::vector<double> CostModel::expected_improvement(std::span<const Point> points) const {
  std::vector<Features> inputs(points.size());
  std::ranges::transform(points, inputs.begin(), [&](const Point& point) { return features_of(point); });
  std::vector<double> improvements(points.size());
  std::ranges::transform(process_.predict(inputs), improvements.begin(),
                         [&](GaussianProcess::Prediction prediction) { return expected_excess(prediction, best_); });
  return improvements;
}

}  // namespace hone::impl
