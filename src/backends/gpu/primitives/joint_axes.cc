#include "backends/gpu/primitives/joint_axes.h"

#include <algorithm>
#include <cmath>

#include "backends/gpu/macros.h"

namespace hone::impl::gpu {

JointAxes joint_axes(const Primitive& primitive, Range axes, size_t leader) {
  const auto tensor = [&](size_t k) -> const Strided& { return k == 0 ? primitive.output : primitive.inputs[k - 1]; };
  JointAxes all;
  for (int64_t axis = axes.begin; axis < axes.end; ++axis) {
    if (tensor(leader).extents[axis] == 1) continue;
    JointAxis& joint = all.emplace_back(JointAxis{tensor(leader).extents[axis], {}});
    for (size_t k = 0; k <= primitive.inputs.size(); ++k)
      joint.strides.push_back(axis < std::ssize(tensor(k).strides) ? tensor(k).strides[axis] : 0);
  }
  // An axis along which the leader only repeats goes outside.
  std::ranges::stable_sort(all, std::greater(), [&](const JointAxis& axis) {
    return axis.strides[leader] == 0 ? INT64_MAX : std::abs(axis.strides[leader]);
  });
  JointAxes merged;
  for (JointAxis& axis : all) {
    const auto goes_on = [&](int64_t outer, int64_t inner) { return outer == inner * axis.extent; };
    if (!merged.empty() && std::ranges::equal(merged.back().strides, axis.strides, goes_on)) {
      axis.extent *= merged.back().extent;
      merged.pop_back();
    }
    merged.push_back(std::move(axis));
  }
  return merged;
}

int64_t count_of(const JointAxes& axes) {
  int64_t count = 1;
  for (const JointAxis& axis : axes) count *= axis.extent;
  return count;
}

double reach_of(const JointAxes& axes) {
  std::vector<double> reaches{0};
  for (const JointAxis& axis : axes) {
    reaches.resize(axis.strides.size());
    for (size_t k = 0; k < reaches.size(); ++k) reaches[k] += double(axis.extent) * std::abs(double(axis.strides[k]));
  }
  return std::ranges::max(reaches);
}

std::string place_source(const JointAxes& axes, size_t tensor) {
  std::vector<Dim> digits;
  if (count_of(axes) > 0) {
    for (const JointAxis& axis : axes) append_joined(digits, {axis.extent, axis.strides[tensor]});
  }
  return fmt::format("((Index)0{})", terms_of(digits, "i"));
}

std::string place_macros(std::string_view name, const JointAxes& axes, size_t tensors) {
  std::string macros;
  for (size_t k = 0; k < tensors; ++k) macros += define(fmt::format("{}_{}(i)", name, k), place_source(axes, k));
  return macros;
}

}  // namespace hone::impl::gpu
