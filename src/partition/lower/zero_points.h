// The zero points of a convolution or a matrix product of integers.
//
// The dot-product instructions take the integers as they are. So where that pays, or where A's zero point is not known
// until the graph runs, the problem ignores it, and its product with the sums of the weights is taken off afterwards.
#pragma once

#include "partition/lower/lowering.h"

namespace hone::impl {

class ZeroPoints {
 public:
  // For a product of reals, it does nothing. `has_byte_kernels` says whether ignoring the zero point could pay.
  ZeroPoints(GraphLowering& lowering, const Fusion& fusion, int64_t zero_b, bool has_byte_kernels);

  void apply_to(Problem& problem) const { problem.zero_a = zero_a_, problem.zero_b = zero_b_; }
  // A problem that ignores the zero point would pad with 0. So this pads the image itself, and clears the window's.
  std::optional<View> padded(const View& image, Window& window) const;
  // What an epilogue must add to the sums. `summed` are the axes of the weights that the product sums over.
  std::optional<View> bias(const std::vector<size_t>& summed) const;
  // Without an epilogue, this follows the problem.
  void correct(const View& sums, const std::vector<size_t>& summed) const;

 private:
  // They keep the summed axes.
  View sums_of_weights(const std::vector<size_t>& summed) const;

  GraphLowering& lowering_;
  const Fusion& fusion_;
  int64_t zero_a_ = 0, zero_b_;
  std::optional<View> ignored_;  // A's zero point, if the problem does not have it.
};

}  // namespace hone::impl
