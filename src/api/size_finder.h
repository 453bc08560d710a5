// Finds the values of a graph's named sizes from the shapes of its tensors.
#pragma once

#include <span>

#include "hone/graph.hpp"
#include "ops/graph/graph.h"

namespace hone::impl {

// Throws Status::invalid, naming the tensor, if a shape fits no values; and naming the sizes that the shapes leave
// open.
SizeValues find_sizes(const Graph& graph, std::span<const BoundShape> shapes);

}  // namespace hone::impl
