// What the cost model sees of a point: the ways in which it is like others, and what kernels tend to favour.
#pragma once

#include <vector>

#include "tune/search/model_constants.h"
#include "tune/search/space.h"

namespace hone::impl {

// The space must outlive it.
class Traits {
 public:
  Traits(const Space& space, const ModelConstants& constants);

  // For each trait, how much a difference in it is expected to matter.
  const std::vector<float>& prior_weights() const { return weights_; }
  std::vector<float> of(const Point& point) const;
  // A guess at how good the point is, before anything has been measured.
  float leaning(const Point& point) const;

 private:
  // A number for each value of a dimension.
  struct Table {
    size_t dimension;
    std::vector<float> by_place;

    float at(const Point& point) const { return by_place[point[dimension]]; }
  };

  void add_traits(size_t dimension, const std::vector<Value>& values, float share);

  ModelConstants constants_;
  std::vector<Table> traits_, leanings_;
  std::vector<Table> block_sides_;  // Their logarithms.
  std::vector<float> weights_;
};

}  // namespace hone::impl
