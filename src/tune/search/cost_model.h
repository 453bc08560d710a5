// A surrogate model, which learns from the results in a space how fast its other points are likely to be.
//
// It models ranks, not times: times span orders of magnitude, mostly among candidates that nobody wants. A failure
// ranks below the slowest.
#pragma once

#include <span>
#include <vector>

#include "tune/search/gaussian_process.h"
#include "tune/search/space.h"

namespace hone::impl {

class CostModel {
 public:
  struct Result {
    const Point* point;
    double seconds;  // Infinite for a failure.
    size_t age;      // How many came after it.
  };

  explicit CostModel(const Space& space);

  // The results are sorted by time, and one at least worked. The pending points have none yet, and the latest is last.
  void fit(std::span<const Result> results, std::span<const Point* const> pending);
  // For each point, by how much it is expected to beat the fastest.
  std::vector<double> expected_improvement(std::span<const Point> points) const;

 private:
  // One way in which the values of a dimension are alike.
  struct Trait {
    size_t dimension;
    std::vector<float> by_place;
  };

  std::vector<float> add_traits(const Space& space);
  Features features_of(const Point& point) const;

  std::vector<Trait> traits_;
  GaussianProcess process_;
  float best_ = 0;
};

}  // namespace hone::impl
