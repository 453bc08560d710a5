// Spaces of whole numbers, in few words.
#pragma once

#include <string>
#include <vector>

#include "tune/search/space.h"

namespace hone::impl {

// Named k0, k1 and so on, each with the values from 0, so that a place is its value.
inline std::vector<Dimension> counting_dimensions(size_t dimensions, int64_t values) {
  std::vector<Dimension> result;
  for (size_t i = 0; i < dimensions; ++i) {
    result.push_back({"k" + std::to_string(i), {}});
    for (int64_t value = 0; value < values; ++value) result.back().values.emplace_back(value);
  }
  return result;
}

// Each dimension is at most one above the one before it, and not below.
inline std::vector<Condition> staircase(size_t dimensions) {
  std::vector<Condition> conditions;
  for (size_t i = 1; i < dimensions; ++i)
    conditions.push_back({"step", {i - 1, i}, [i](const Point& point) { return point[i] - point[i - 1] <= 1; }});
  return conditions;
}

}  // namespace hone::impl
