#include "measure/sampling.h"

#include <algorithm>
#include <cmath>

namespace hone::impl {
namespace {

// Noise only ever adds time, so a candidate is judged by its best sample. The more it has had, the nearer to the leader
// it must be to get another. Runs of a second average their own noise out, and are given few.
bool still_racing(std::span<const double> samples, double best) {
  constexpr std::array kMostBehind{2.5, 1.25, 1.12, 1.08, 1.06, 1.05, 1.04};
  const double own = std::ranges::min(samples);
  if (samples.size() > kMostBehind.size() || (samples.size() >= 2 && own * double(samples.size()) > 0.3)) return false;
  return own <= best * kMostBehind[samples.size() - 1];
}

bool still_improving(std::span<const double> samples) {
  constexpr size_t kMostSamples = 100;
  if (samples.size() < 2) return true;
  return samples.size() < kMostSamples && samples.back() < 0.95 * std::ranges::min(samples.first(samples.size() - 1));
}

}  // namespace

bool wants_sample(Sampling rule, std::span<const double> samples, double best) {
  if (samples.empty()) return true;
  if (rule == Sampling::race) return still_racing(samples, best);
  if (rule == Sampling::stable) return still_improving(samples);
  return rule == Sampling::median3 && samples.size() < 3;
}

double time_of(Sampling rule, std::span<const double> samples) {
  if (rule != Sampling::median3 || samples.size() != 3) return std::ranges::min(samples);
  return std::clamp(samples[0], std::min(samples[1], samples[2]), std::max(samples[1], samples[2]));
}

}  // namespace hone::impl
