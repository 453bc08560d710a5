// Looking up elements of any type by index.
#pragma once

#include <cstdint>

namespace hone::impl {

// The inputs are data and indices of s32 or s64, which count from the end if negative. As in ONNX's Gather, the axes of
// the indices take the place of `axis`. With `elements` it is GatherElements, whose output has the indices' shape.
// For an index that is out of range nothing is read, and the execution fails with Status::invalid.
struct GatherOp {
  int64_t axis = 0;
  bool elements = false;
};

}  // namespace hone::impl
