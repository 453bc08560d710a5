#include "tune/measure/sampling.h"

#include <algorithm>
#include <vector>

namespace hone::impl {

bool wants_sample(Sampling rule, std::span<const double> samples) {
  constexpr size_t kMostSamples = 100;
  if (rule != Sampling::stable) return samples.size() < (rule == Sampling::median3 ? 3 : 1);
  if (samples.size() < 2) return true;
  return samples.size() < kMostSamples && samples.back() < 0.95 * std::ranges::min(samples.first(samples.size() - 1));
}

double time_of(Sampling rule, std::span<const double> samples) {
  return quantile(samples, rule == Sampling::stable ? 0 : 0.5);
}

// The more rounds a candidate has had, the nearer to the leader it must be to get another. Long runs average their own
// noise out, and are given few.
bool still_racing(size_t rounds, double own, double best) {
  constexpr std::array kMostBehind{2.5, 1.3, 1.15, 1.1, 1.07, 1.05, 1.04};
  constexpr double kMostSeconds = 0.15;
  if (rounds >= kMostBehind.size() || (rounds > 0 && own * double(rounds) > kMostSeconds)) return false;
  return own <= best * kMostBehind[rounds];
}

double quantile(std::span<const double> values, double share) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return sorted[size_t(share * double(sorted.size() - 1))];
}

}  // namespace hone::impl
