// The operations of a graph that move elements of any type without changing them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/size.h"

namespace hone::impl {

struct ReshapeOp {
  Shape shape;  // One size may be -1, for whatever is left.
};

struct TransposeOp {
  std::vector<int64_t> order;  // The input's axis for each of the output's. Empty to reverse them.
};

// The output's shape is that of the input broadcast against `shape`.
struct BroadcastOp {
  Shape shape;
};

// As Python's begin:end:step along one axis. A negative bound counts from the end.
struct SliceOp {
  int64_t axis = 0;
  std::optional<Size> begin = {}, end = {};
  int64_t step = 1;

  // The index of the first element, if the slice has any.
  Size first(const Size& extent) const;
};

// It has an output for each size.
struct SplitOp {
  int64_t axis = 0;
  Shape sizes;
};

struct ConcatOp {
  int64_t axis = 0;
};

// `constant` fills with `value`, `edge` repeats the edge, and `reflect` mirrors the elements next to the edge. In a
// graph's text, `before` and `after` are zeros by default.
struct PadOp {
  enum class Mode { constant, reflect, edge };

  Shape before, after;  // One for each axis, and none negative. To reflect, each is below the axis's size.
  Mode mode = Mode::constant;
  double value = 0;
};

}  // namespace hone::impl
