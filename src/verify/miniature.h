// A cheap reference for every output of a large problem.
//
// Some axes of a problem are not summed over: its images or rows, its groups or batch, and its output channels. The
// miniature has about the square root of each of those sizes. If the inputs of the large problem are made by repeating
// the miniature's along those axes, then its outputs repeat the miniature's in the same way.
//
// A kernel that takes one image or channel for another goes unnoticed if both have the same data. So each trial repeats
// them in an order of its own, and two indices that are alike in one order differ in the next.
//
// Random projections would be as cheap, but they cannot see through an activation or a rounding. A problem whose work
// is all in its image and its filter gains nothing from a miniature, and takes the whole reference.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/device.h"
#include "ops/repetition.h"

namespace hone::impl {

class Miniature {
 public:
  // Whether the reference of the problem itself would take long, and a miniature can stand in for it.
  static bool is_worthwhile(const Problem& problem);

  // Only a product has a miniature. It has none with `reduce`, whose totals depend on every row, or with an operand
  // that overlaps itself, whose elements cannot be chosen freely.
  static bool exists_for(const Problem& problem);

  // `order` selects one of the orders of repetition.
  Miniature(Problem large, int order);

  const Problem& problem() const { return small_; }
  // Writes the elements of one of the large problem's tensors from the miniature's, and not its gaps.
  void expand(int64_t uid, const std::byte* small, std::byte* large, const Device& device) const;

 private:
  int64_t index_in_miniature(const RepeatedDim& dimension, int64_t index) const;

  const Problem large_;
  Problem small_;
  const int64_t order_;
  UidMap<Repetition> repetitions_{};
};

}  // namespace hone::impl
