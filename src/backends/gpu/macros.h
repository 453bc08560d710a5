// A nest as the macros that kernels/common.cl describes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/operands.h"
#include "base/fail.h"

namespace hone::impl::gpu {

template <class Value>
std::string define(std::string_view name, const Value& value) {
  if constexpr (std::is_same_v<Value, bool>) return fmt::format("#define {} {:d}\n", name, value);
  return fmt::format("#define {} {}\n", name, value);
}

// Below this reach, indices have 32 bits. Half the range of an int is left for tiles that hang over an edge.
constexpr double kNarrowReach = 1 << 30;
// The types Index and Unsigned.
std::string index_macros(bool narrow);
// What an index with these digits adds to a place, as terms that each start with a plus sign. The outermost digit has
// no end, so rows beyond the last run into a bound.
std::string terms_of(const std::vector<Dim>& digits, std::string_view index);

// The sizes, and the places and types of the operands. Stages for which these are equal behave alike.
std::string shape_macros(const Problem& problem, const Nest& nest, int64_t width);
// The epilogue, which does nothing unless the nest is final.
std::string epilogue_macros(const Problem& problem, const Nest& nest, int64_t width);
// The operands X and W, and the sizes, of the nest's direct product, if it has one.
std::string direct_macros(const Problem& problem, const Nest& nest, int64_t width);

}  // namespace hone::impl::gpu
