// The stages of pooling and resizing, in which a work-item computes a vector of channels of an image [N, C, axes].
#include <algorithm>
#include <cstring>

#include "backends/gpu/formulas.h"
#include "backends/gpu/macros.h"
#include "backends/gpu/primitives/joint_axes.h"
#include "backends/gpu/primitives/primitive_recipe.h"
#include "backends/gpu/primitives/vectors.h"
#include "engine/resize_taps.h"

namespace hone::impl::gpu {
namespace {

// The spatial part of a tensor's extents or strides, with three axes.
Spatial spatial_part(const std::vector<int64_t>& all, int64_t unused) {
  return per_axis({all.begin() + 2, all.end()}, all.size() - 2, unused);
}

std::string axis_macros(std::string_view name, const Spatial& values) {
  std::string macros;
  for (size_t axis = 0; axis < values.size(); ++axis)
    macros += define(fmt::format("{}_{}", name, axis), fmt::format("((Index){})", values[axis]));
  return macros;
}

// The index walks the output with its channels innermost. PLACE_1 is the start of a channel of an input image, in which
// spatial axis a has a stride of PITCH_a, and POSITION_a is the output's position along that axis.
struct ImageWalk {
  explicit ImageWalk(const Primitive& primitive) {
    const Strided &input = primitive.inputs.at(0), &output = primitive.output;
    const Spatial sizes = spatial_part(output.extents, 1), strides = spatial_part(output.strides, 0);
    const auto whole = [&](size_t axis) {
      return JointAxis{output.extents[axis], {output.strides[axis], input.strides[axis], 0, 0, 0}};
    };
    JointAxes axes{whole(0)};
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      axes.emplace_back(JointAxis{sizes[axis], {strides[axis], 0, 0, 0, 0}}).strides[2 + axis] = 1;
    axes.push_back(whole(1));
    std::erase_if(axes, [](const JointAxis& axis) { return axis.extent == 1; });
    const int64_t rank = std::ssize(input.extents);
    const JointAxes taps = joint_axes(primitive, {2, rank}, 1);
    const std::vector<StageTensor> tensors = tensors_of(primitive);
    macros = take_vectors(axes, taps, tensors, vector_width(axes, taps, tensors, 1));
    count = count_of(axes);
    reach = std::max(reach_of(axes), reach_of(joint_axes(primitive, {0, rank}, 1)));
    macros +=
        place_macros("PLACE", axes, 2) + define("COUNT", count) + axis_macros("PITCH", spatial_part(input.strides, 0));
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      macros += define(fmt::format("POSITION_{}(i)", axis), place_source(axes, 2 + axis));
  }

  int64_t count;
  double reach;
  std::string macros;
};

}  // namespace

void PrimitiveRecipe::write(const Primitive& primitive, const PoolStep& step) {
  const ImageWalk walk(primitive);
  const Strided& input = primitive.inputs[0];
  const size_t rank = input.extents.size() - 2;
  const Window& window = step.op.window;
  const Spatial sizes = spatial_part(input.extents, 1), pad = per_axis(window.pad, rank, 0),
                stride = per_axis(window.stride, rank, 1), dilation = per_axis(window.dilation, rank, 1),
                filter = per_axis(step.op.filter, rank, 1);
  Spatial padded_end = per_axis(window.pad_end, rank, 0);
  double reach = walk.reach;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    padded_end[axis] += sizes[axis];
    reach = std::max(reach, double(pad[axis] + padded_end[axis] + stride[axis] + dilation[axis] + filter[axis]));
  }
  const bool average = step.op.kind == Pooling::average;
  add("pool",
      walk.macros + axis_macros("SIZE", sizes) + axis_macros("FILTER", filter) + axis_macros("STRIDE", stride) +
          axis_macros("DILATION", dilation) + axis_macros("PAD", pad) + axis_macros("PADDED_END", padded_end) +
          define("COUNT_PAD", step.op.count_pad) + define("IS_AVERAGE", average) +
          define("Real", value_source(input.type)) + define("IDENTITY", average ? "0" : lowest_source(input.type)) +
          define("COMBINE(x, y)", function_source(average ? Function::add : Function::max, input.type, "(x)", "(y)")),
      tensors_of(primitive), line_for(walk.count), reach);
}

void PrimitiveRecipe::write(const Primitive& primitive, const ResizeStep& step) {
  const ImageWalk walk(primitive);
  const Strided& input = primitive.inputs[0];
  const size_t rank = input.extents.size() - 2;
  // The axes that the image lacks share the first entry.
  std::vector<int64_t> sources{0};
  std::vector<double> weights{1};
  Spatial first{}, counts{1, 1, 1};
  for (size_t axis = 0; axis < rank; ++axis) {
    const ResizeTaps taps =
        resize_taps(step.resampling, axis, input.extents[2 + axis], primitive.output.extents[2 + axis]);
    first[kAxes - rank + axis] = std::ssize(sources);
    counts[kAxes - rank + axis] = taps.count;
    sources.insert(sources.end(), taps.sources.begin(), taps.sources.end());
    weights.insert(weights.end(), taps.weights.begin(), taps.weights.end());
  }
  const Type held = value_type(input.type);
  const int64_t entries = std::ssize(sources), weights_at = bytes_of(Type::s64, entries);
  table.resize(weights_at + bytes_of(held, entries));
  std::memcpy(table.data(), sources.data(), weights_at);
  for (int64_t i = 0; i < entries; ++i) store_part(held, &table[weights_at], i, weights[i]);
  std::vector<StageTensor> tensors = tensors_of(primitive);
  tensors.insert(tensors.end(), {{2, {kTableUid}, Type::s64}, {3, {kTableUid, weights_at}, held}});
  add("resize",
      walk.macros + axis_macros("FIRST", first) + axis_macros("TAPS", counts) + define("Real", value_source(held)),
      tensors, line_for(walk.count), std::max(walk.reach, double(entries)));
}

}  // namespace hone::impl::gpu
