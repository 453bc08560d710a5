// Reductions along axes.
#pragma once

#include <cstdint>
#include <vector>

namespace hone::impl {

// max and min keep NaN. Over no elements they give the lowest and the highest value, which may be infinite, and a mean
// is NaN. Integers and booleans have no mean, and booleans no sum or product.
enum class Reduction { sum, mean, max, min, product };

struct ReduceOp {
  Reduction kind = Reduction::sum;
  std::vector<int64_t> axes;  // Empty for all.
  bool keep = false;          // Whether the axes stay, with a size of 1.
};

}  // namespace hone::impl
