// A tensor whose elements are part of the graph, so that the partitioner can see them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/types.h"

namespace hone::impl {

struct LiteralOp {
  Type type = Type::f32;
  std::vector<int64_t> extents = {};
  std::vector<std::byte> bytes = {};  // Every element, with the last axis innermost.
};

// The value, rounded to the type, as a tensor without axes.
LiteralOp scalar_literal(Type type, double value);

}  // namespace hone::impl
