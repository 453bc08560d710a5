// Axes that several tensors have in common, and that a kernel walks with one index.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/integers.h"
#include "engine/primitive.h"

namespace hone::impl::gpu {

struct JointAxis {
  int64_t extent;
  std::vector<int64_t> strides;  // One for each tensor.
};

// Outermost first.
using JointAxes = std::vector<JointAxis>;

// Some axes of the primitive's tensors, which are numbered as in a launch. They come in the order of the leader's
// memory, without those of size 1, and merged where every tensor allows it. A tensor that lacks an axis has a stride of
// 0.
JointAxes joint_axes(const Primitive& primitive, Range axes, size_t leader);

int64_t count_of(const JointAxes& axes);
// No tensor reaches further than this from its first element, in either direction.
double reach_of(const JointAxes& axes);
// The place in a tensor that the index `i` stands for, as an expression of type Index.
std::string place_source(const JointAxes& axes, size_t tensor);
// Defines NAME_k(i) as that place, for each tensor k below `tensors`.
std::string place_macros(std::string_view name, const JointAxes& axes, size_t tensors);

}  // namespace hone::impl::gpu
