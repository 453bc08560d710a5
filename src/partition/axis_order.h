// Orders of a tensor's axes, and the axes that operations name.
#pragma once

#include <cstddef>
#include <vector>

#include "ops/layout/op.h"
#include "ops/reduce/op.h"

namespace hone::impl {

// The axes of a tensor as they lie in memory, the outermost first.
using AxisOrder = std::vector<size_t>;

AxisOrder row_major(size_t rank);
// For [N, C, axes].
AxisOrder channels_last(size_t rank);
// Row-major, but with these axes after the others.
AxisOrder with_last(size_t rank, const std::vector<size_t>& axes);
AxisOrder inverse(const AxisOrder& order);

// The input's axis for each of the output's.
AxisOrder axes_of(const TransposeOp& op, size_t rank);
TransposeOp transposition(const AxisOrder& axes);
// In rising order.
std::vector<size_t> reduced_axes(const ReduceOp& op, size_t rank);

}  // namespace hone::impl
