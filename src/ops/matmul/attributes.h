// The attributes of a batch of matrix products.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "hone/problem.hpp"
#include "ops/axes.h"

namespace hone::impl {

struct GemmShape {
  int64_t batch = 1, m = 0, n = 0, k = 0;
  Order a = Order::row, b = Order::row, d = Order::row;
  int64_t stride_a = kDense, stride_b = kDense, stride_d = kDense;
  int64_t group = 0;    // If set, B is quantised in groups of this many terms (groups.h).
  bool offset = false;  // Whether each group has an offset beside its scale.

  int64_t groups() const { return (k + group - 1) / group; }
};

// In the order of the enumeration.
inline constexpr std::array<std::string_view, 2> kOrderNames{"row", "col"};

inline std::string_view name(Order value) { return kOrderNames.at(static_cast<size_t>(value)); }

}  // namespace hone::impl
