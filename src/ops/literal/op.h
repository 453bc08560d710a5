// A tensor whose elements are part of the graph, so that the partitioner can see them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/types.h"

namespace hone::impl {

// In a graph's text, one value fills the shape, and without a shape it is a scalar. Several values without a shape are
// a vector. A value may be `inf` or `nan`, and an s64 is read exactly. A literal has at most 2^20 elements.
struct LiteralOp {
  Type type = Type::f32;
  std::vector<int64_t> extents = {};
  std::vector<std::byte> bytes = {};  // Every element, with the last axis innermost.
};

// The value, rounded to the type, as a tensor without axes.
LiteralOp scalar_literal(Type type, double value);

}  // namespace hone::impl
