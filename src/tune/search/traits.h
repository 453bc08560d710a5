// The features by which the cost model compares points, and a prior guess at which points are fast.
//
// Two values of a knob are alike if they are equal, if they are near in order, if both or neither are powers of two,
// and if both or neither are even multiples of the list's step. Each knob has a trait for each of these, whose weight
// is learnt as results come.
//
// The guess, or leaning, favours powers of two in a list that reaches 32, and blocks of 128 to 256 threads where knobs
// are named block_size_x, _y or _z.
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
