// The values of a graph's named sizes that stand for all the others.
#pragma once

#include "ops/graph/graph.h"

namespace hone::impl {

bool has_open_end(const Graph& graph);
// The upper ends. In place of an open one there is a size that programs often run, which need not suit every operation.
SizeValues typical_sizes(const Graph& graph);

}  // namespace hone::impl
