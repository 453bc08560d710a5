// Finds the size of a range that the input files of `hone run` have.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ops/problem.h"

namespace hone::impl::cli {

// The shapes of the arrays, by uid.
using ArrayShapes = std::map<int64_t, std::vector<int64_t>>;

// Throws unless exactly one size of the ranges has these shapes.
Problem at_size_of_arrays(const Problem& ranged, const ArrayShapes& shapes);

}  // namespace hone::impl::cli
