// Looking up elements by index.
#pragma once

#include <cstdint>

namespace hone::impl {

// The inputs are data and indices of s32 or s64, which count from the end if negative. As in ONNX's Gather, the axes of
// the indices take the place of `axis`. With `elements` it is GatherElements, whose output has the indices' shape.
struct GatherOp {
  int64_t axis = 0;
  bool elements = false;
};

}  // namespace hone::impl
