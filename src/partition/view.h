// Where the elements of a tensor lie in a buffer, for all sizes of a graph at once.
#pragma once

#include <cstddef>
#include <optional>

#include "graph/size.h"
#include "graph/types.h"
#include "partition/axis_order.h"

namespace hone::impl {

// An index into Schedule::buffers.
using BufferId = size_t;

// The offset and the strides count elements. The stride of an axis whose size is 1 means nothing.
struct View {
  BufferId buffer = 0;
  Type type = Type::f32;
  Size offset;
  Shape shape, strides;

  // From the start of a buffer, without gaps.
  static View dense(BufferId buffer, Type type, const Shape& shape, const AxisOrder& order);

  size_t rank() const { return shape.size(); }
  bool is_fixed() const;
  bool is_empty() const { return product(shape) == 0; }
  // Whether an element stands for several.
  bool repeats() const;
  // Whether the elements along this axis are adjacent.
  bool is_adjacent_along(size_t axis) const { return shape[axis] == 1 || strides[axis] == 1; }
  // Whether it has the offset, shape and strides of `other`, in whatever buffer.
  bool lies_like(const View& other) const;
  bool is_same(const View& other) const { return buffer == other.buffer && lies_like(other); }
  // By falling stride. If it repeats, its strides say little, and the order is row-major.
  AxisOrder order() const;

  // `axes` gives this view's axis for each of the result's.
  View transposed(const AxisOrder& axes) const;
  View sliced(size_t axis, const Size& first, const Size& count, int64_t step = 1) const;
  // As in NumPy, the last axes are aligned.
  View broadcast(const Shape& wider) const;
  // With an axis of this size and stride before `axis`.
  View with_axis(size_t axis, const Size& extent, const Size& stride) const;
  View without_axis(size_t axis) const;
  // With `axis` divided into this many equal groups, and then the members of a group.
  View grouped(size_t axis, int64_t groups) const;
  // The same elements in row-major order. Nothing if no strides can say that for all sizes.
  std::optional<View> reshaped(const Shape& other) const;
};

}  // namespace hone::impl
