// A cheap reference for every output of a large problem.
//
// Some axes of a problem are not summed over: its images or rows, its groups or batch, and its output channels. The
// miniature has about the root of each of those sizes. If the inputs of the large problem are made by repeating the
// miniature's along those axes, then its outputs repeat the miniature's in the same way.
//
// A kernel that takes one image or channel for another goes unnoticed if both have the same data. So each trial repeats
// them in an order of its own, and two indices that are alike in one order differ in the next.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "engine/device.h"

namespace hone::impl {

class Miniature {
 public:
  // Whether the reference of the problem itself would take long, and a miniature can stand in for it.
  static bool is_worthwhile(const Problem& problem);

  // Whether it has one at all. Channel totals do not repeat, and a tensor that overlaps itself cannot be made to.
  static bool exists_for(const Problem& problem);

  Miniature(Problem large, int order);

  const Problem& problem() const { return small_; }
  // Writes the elements of one of the large problem's tensors from the miniature's, and not its gaps.
  void expand(int64_t uid, const std::byte* small, std::byte* large, const Device& device) const;

 private:
  // Index i of `size` has the data of index (i + order * (i / period)) % period. The period is a prime whose square
  // is at least the size, or else the size itself.
  struct Axis {
    int64_t size = 1, period = 1;
  };
  // A dimension of a tensor counts through two axes, such as the groups and one group's channels.
  struct Dimension {
    Axis major = {}, minor = {};
  };
  struct Dimensions {
    Dimension outer, row, channel;
  };

  static Axis shortened(int64_t size);
  static Axis kept(int64_t size) { return {size, size}; }
  void shrink_convolution();
  void shrink_product();
  int64_t index_in_miniature(const Dimension& dimension, int64_t index) const;

  const Problem large_;
  Problem small_;
  const int64_t order_;
  UidMap<Dimensions> dimensions_{};
};

}  // namespace hone::impl
