// The adjacent elements that a work-item takes at once, so that its loads and stores are wide. They lie along the
// innermost of `axes`, and `others` are all further axes along which a kernel moves in its tensors.
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/primitives/joint_axes.h"
#include "backends/gpu/primitives/primitive_recipe.h"

namespace hone::impl::gpu {

// It divides the axis, and one access reads a vector of the leader. The same holds for the output, unless that lies
// along another axis.
int64_t vector_width(const JointAxes& axes, const JointAxes& others, const std::vector<StageTensor>& tensors,
                     size_t leader);

// Makes the axis count vectors. Returns the macros WIDTH, STEP_k and ALIGNMENT_k of kernels/primitive.cl.
std::string take_vectors(JointAxes& axes, const JointAxes& others, const std::vector<StageTensor>& tensors,
                         int64_t width);

}  // namespace hone::impl::gpu
