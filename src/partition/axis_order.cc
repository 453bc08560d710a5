#include "partition/axis_order.h"

#include <algorithm>
#include <numeric>

#include "ops/graph/op.h"

namespace hone::impl {

AxisOrder row_major(size_t rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

AxisOrder with_last(size_t rank, const std::vector<size_t>& axes) {
  AxisOrder order = row_major(rank);
  std::erase_if(order, [&](size_t axis) { return std::ranges::count(axes, axis) > 0; });
  order.insert(order.end(), axes.begin(), axes.end());
  return order;
}

AxisOrder channels_last(size_t rank) { return with_last(rank, {1}); }

AxisOrder inverse(const AxisOrder& order) {
  AxisOrder undone(order.size());
  for (size_t i = 0; i < order.size(); ++i) undone[order[i]] = i;
  return undone;
}

AxisOrder axes_of(const TransposeOp& op, size_t rank) {
  AxisOrder axes(rank);
  for (size_t i = 0; i < rank; ++i) axes[i] = op.order.empty() ? rank - 1 - i : axis_index(op.order[i], rank);
  return axes;
}

TransposeOp transposition(const AxisOrder& axes) { return {{axes.begin(), axes.end()}}; }

std::vector<size_t> reduced_axes(const ReduceOp& op, size_t rank) {
  if (op.axes.empty()) return row_major(rank);
  std::vector<size_t> axes(op.axes.size());
  std::ranges::transform(op.axes, axes.begin(), [&](int64_t axis) { return axis_index(axis, rank); });
  std::ranges::sort(axes);
  return axes;
}

}  // namespace hone::impl
