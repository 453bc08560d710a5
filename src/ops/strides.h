// What operations share to lay out their tensors, and to validate their sizes and strides.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "graph/tensor.h"
#include "ops/problem.h"

namespace hone::impl {

// Gives strides to the dimensions in `order`, innermost first. Dimension `leading` gets `pitch`, unless that is kDense.
inline void lay_out(Tensor& tensor, std::initializer_list<int> order, int leading = -1, int64_t pitch = kDense) {
  int64_t stride = 1;
  for (const int i : order) {
    if (i == leading && pitch != kDense) stride = pitch;
    tensor.dims[i].stride = stride;
    stride *= tensor.dims[i].extent;
  }
}

struct LeadingDimension {
  int64_t uid;
  std::string_view key;
  int64_t Problem::*value;
};

inline constexpr std::array<LeadingDimension, 3> kLeadingDimensions{
    {{uid::a, "lda", &Problem::lda}, {uid::b, "ldb", &Problem::ldb}, {uid::d, "ldd", &Problem::ldd}}};

// Throws if it is too small for its tensor, and sets it to kDense if it leaves no gap.
void validate_leading_dimension(Problem& problem, const LeadingDimension& ld);

// Throws, naming `what`, if the product of the factors is too large to be a number of elements.
void require_countable(std::string_view what, std::initializer_list<int64_t> factors);

}  // namespace hone::impl
