// A surrogate model, which learns from the results in a space how fast its other points are likely to be.
//
// It models ranks, not times: times span orders of magnitude, mostly among candidates that nobody wants. A failure
// ranks below the slowest. Its first guesses are the leaning of traits.h, and what models of related searches predict.
// The results decide how far each guess is trusted.
//
// Of a long record, it sees only the fastest results, the latest, and a sample of the others. So the time of a choice
// levels off, although it grows with the number of knobs.
#pragma once

#include <span>
#include <vector>

#include "tune/search/explorer.h"
#include "tune/search/gaussian_process.h"
#include "tune/search/traits.h"

namespace hone::impl {

class CostModel {
 public:
  struct Result {
    const Point* point;
    double seconds;  // Infinite for a failure.
    size_t age;      // How many came after it.
  };

  CostModel(const Space& space, const ModelConstants& constants, std::span<const Relative> relatives);

  // The results are sorted by time, and one at least worked. The pending points have none yet, and the latest is last.
  void fit(std::span<const Result> results, std::span<const Point* const> pending);
  // For each point, by how much it is expected to beat the result of this rank.
  std::vector<double> expected_improvement(std::span<const Point> points, size_t rank) const;
  float leaning(const Point& point) const { return traits_.leaning(point); }

 private:
  std::vector<GaussianProcess::Input> inputs_of(std::span<const Point> points) const;

  const Traits traits_;
  const float margin_;
  std::vector<GaussianProcess> relatives_;
  GaussianProcess process_;
  std::vector<float> scores_;  // Of the results that it was fitted to.
};

}  // namespace hone::impl
