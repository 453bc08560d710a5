#include "tune/measure/rounds.h"

#include <algorithm>
#include <numeric>

namespace hone::impl {

void Rounds::run(const Sampler& sample, const Schedule& next) {
  for (std::vector<size_t> listed = next(); !listed.empty(); listed = next()) {
    if (order_ == Order::alternating && rounds_.size() % 2 == 1) std::ranges::reverse(listed);
    Round& round = rounds_.emplace_back(candidates_);
    for (const size_t candidate : listed) round.at(candidate) = sample(candidate);
  }
}

void Rounds::run_while(const Sampler& sample, const std::function<bool()>& another) {
  run(sample, [&] {
    std::vector<size_t> all(another() ? candidates_ : 0);
    std::iota(all.begin(), all.end(), 0);
    return all;
  });
}

std::vector<double> Rounds::samples_of(size_t candidate) const {
  std::vector<double> samples;
  for (const Round& round : rounds_) {
    if (const std::optional<double>& sample = round.at(candidate)) samples.push_back(*sample);
  }
  return samples;
}

std::vector<double> Rounds::totals() const {
  std::vector<double> sums;
  for (const Round& round : rounds_) {
    if (std::ranges::count(round, std::optional<double>()) > 0) continue;
    double& sum = sums.emplace_back();
    for (const std::optional<double>& sample : round) sum += sample.value_or(0);
  }
  return sums;
}

}  // namespace hone::impl
