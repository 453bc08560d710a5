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
};

// In the order of the enumeration.
inline constexpr std::array<std::string_view, 2> kOrderNames{"row", "col"};

inline std::string_view name(Order value) { return kOrderNames.at(static_cast<size_t>(value)); }

}  // namespace hone::impl
