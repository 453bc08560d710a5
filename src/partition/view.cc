#include "partition/view.h"

#include <algorithm>

namespace hone::impl {

View View::dense(BufferId buffer, Type type, const Shape& shape, const AxisOrder& order) {
  View view{buffer, type, 0, shape, Shape(shape.size())};
  Size stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    view.strides[order[i]] = stride;
    stride = stride * shape[order[i]];
  }
  return view;
}

bool View::is_fixed() const {
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1 && !(shape[axis].fixed() && strides[axis].fixed())) return false;
  }
  return offset.fixed().has_value();
}

bool View::repeats() const {
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1 && strides[axis] == 0) return true;
  }
  return false;
}

bool View::lies_like(const View& other) const {
  if (offset != other.offset || shape != other.shape || bits(type) != bits(other.type)) return false;
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

AxisOrder View::order() const {
  AxisOrder axes = row_major(rank());
  if (repeats()) return axes;
  // An axis of size 1 can have the stride of the one outside it.
  std::ranges::stable_sort(axes, std::greater(),
                           [&](size_t axis) { return std::pair(strides[axis].magnitude(), shape[axis] != 1); });
  return axes;
}

View View::transposed(const AxisOrder& axes) const {
  View view = *this;
  for (size_t i = 0; i < axes.size(); ++i) {
    view.shape[i] = shape[axes[i]];
    view.strides[i] = strides[axes[i]];
  }
  return view;
}

View View::sliced(size_t axis, const Size& first, const Size& count, int64_t step) const {
  View view = *this;
  view.offset = offset + first * strides[axis];
  view.shape[axis] = count;
  if (count.most() > 1) view.strides[axis] = strides[axis] * step;
  return view;
}

View View::broadcast(const Shape& wider) const {
  View view{buffer, type, offset, wider, Shape(wider.size())};
  const size_t added = wider.size() - rank();
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1 || wider[added + axis] == 1) view.strides[added + axis] = strides[axis];
  }
  return view;
}

View View::with_axis(size_t axis, const Size& extent, const Size& stride) const {
  View view = *this;
  view.shape.insert(view.shape.begin() + axis, extent);
  view.strides.insert(view.strides.begin() + axis, stride);
  return view;
}

View View::without_axis(size_t axis) const {
  View view = *this;
  view.shape.erase(view.shape.begin() + axis);
  view.strides.erase(view.strides.begin() + axis);
  return view;
}

View View::grouped(size_t axis, int64_t groups) const {
  const Size members = shape[axis] / groups;
  return sliced(axis, 0, members).with_axis(axis, groups, members * strides[axis]);
}

std::optional<View> View::reshaped(const Shape& other) const {
  if (other == shape) return *this;
  // Axes that follow each other without a gap form a run, which the new axes may divide as they like.
  struct Run {
    Size extent, stride;
  };
  std::vector<Run> runs;
  for (size_t axis = rank(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (!runs.empty() && strides[axis] == runs.back().extent * runs.back().stride) {
      runs.back().extent = runs.back().extent * shape[axis];
    } else {
      runs.push_back({shape[axis], strides[axis]});
    }
  }
  if (runs.empty() || is_empty()) runs = {{1, 1}};
  View view{buffer, type, offset, other, Shape(other.size())};
  size_t run = 0;
  Size covered = 1;
  for (size_t axis = other.size(); axis-- > 0;) {
    view.strides[axis] = runs[run].stride * covered;
    covered = covered * other[axis];
    if (run + 1 < runs.size() && covered == runs[run].extent) ++run, covered = 1;
  }
  // The shapes have equally many elements, so the outermost run fits whatever is left.
  return run + 1 == runs.size() ? std::optional(view) : std::nullopt;
}

}  // namespace hone::impl
