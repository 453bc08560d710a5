// The operators that move elements without changing them.
#include <algorithm>

#include "frontends/onnx/translate/rules.h"

namespace hone::impl::translation {
namespace {

Values reshaped(const Node& node) {
  Shape shape = node.sizes("shape", 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && !node.flag("allowzero")) shape[axis] = node[0].size(int64_t(axis));
  }
  return {reshape(node[0], shape)};
}

Value as_matrix(Value x, size_t axis) {
  return reshape(x, {product(part_of(x.shape(), 0, axis)), product(part_of(x.shape(), axis))});
}

Values flattened(const Node& node) {
  const int64_t axis = node.integer("axis", 1);
  return {as_matrix(node[0], axis == int64_t(node[0].rank()) ? axis : node[0].axis(axis))};
}

Values squeezed(const Node& node) {
  const Value x = node[0];
  Axes axes = node.fixed_sizes("axes", 1);
  for (int64_t& axis : axes) axis = int64_t(x.axis(axis));
  if (axes.empty() && node.has(1)) return {x};
  Shape shape;
  for (const int64_t axis : axes_from(0, x.rank())) {
    const Size size = x.size(axis);
    if (axes.empty() && !size.fixed() && size.least() <= 1)
      fail(Status::unsupported, "its rank depends on whether {} is 1", printable(size.text()));
    if (axes.empty() ? size != 1 : std::ranges::count(axes, axis) == 0) shape.push_back(size);
  }
  return {reshape(x, shape)};
}

Values unsqueezed(const Node& node) {
  Axes axes = node.fixed_sizes("axes", 1);
  Shape shape = node[0].shape();
  const int64_t rank = std::ssize(shape) + std::ssize(axes);
  for (int64_t& axis : axes) {
    if (axis < -rank || axis >= rank) invalid("there is no axis {} among {}", axis, rank);
    axis = int64_t(axis_index(axis, rank));
  }
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) invalid("it names an axis twice");
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return {reshape(node[0], shape)};
}

Values transposed(const Node& node) {
  const Axes forward = axes_from(0, node[0].rank());
  return {transpose(node[0], node.integers("perm", Axes(forward.rbegin(), forward.rend())))};
}

Values sliced(const Node& node) {
  // Exporters write "to the end" as the largest integer of 32 or 64 bits.
  constexpr int64_t kFar = INT32_MAX;
  const Shape starts = node.sizes("starts", 1), ends = node.sizes("ends", 2);
  Axes axes = node.fixed_sizes("axes", 3), steps = node.fixed_sizes("steps", 4);
  if (axes.empty()) axes = axes_from(0, starts.size());
  if (steps.empty()) steps.assign(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    invalid("its starts, ends, axes and steps differ in length");
  Value x = node[0];
  for (size_t i = 0; i < starts.size(); ++i) {
    const Size extent = x.size(axes[i]);
    const int64_t far = std::max(kFar, std::min(extent.most(), kOpenEnd) + 1);
    const auto near = [&](const Size& size) -> Size {
      if (!size.fixed()) return size;
      const int64_t bound = *size.fixed();
      if (extent.is_open() && (bound == kFar || bound == -kFar || bound == -kFar - 1)) return bound > 0 ? far : -far;
      return std::clamp(bound, -far, far);
    };
    Size begin = near(starts[i]);
    // Unlike Python's, a backward slice that starts before the first element holds that element.
    if (steps[i] < 0 && begin.least() < 0)
      begin = begin.most() < 0 ? larger(begin + extent, 0) : larger(begin, extent * -1);
    const Size end = near(ends[i]);
    x = slice(x, axes[i], begin, end == (steps[i] > 0 ? far : -far) ? std::nullopt : std::optional(end),
              std::clamp(steps[i], -far, far));
  }
  return {x};
}

// Pieces of one size, of which the last may be smaller.
Shape pieces_of(const Size& extent, const Size& piece, int64_t count) {
  constexpr int64_t kMostPieces = 1 << 16;
  if (count < 1 || count > kMostPieces) invalid("it would have {} pieces", count);
  Shape sizes(count, piece);
  sizes.back() = extent - piece * (count - 1);
  return sizes;
}

Values split_outputs(const Node& node) {
  const int64_t axis = node.integer("axis", 0), count = std::ssize(node.source.outputs);
  const Size extent = node[0].size(axis);
  const Shape sizes = node.sizes("split", 1);
  return split_up(node[0], axis, sizes.empty() ? pieces_of(extent, (extent + (count - 1)) / count, count) : sizes);
}

Values split_to_sequence(const Node& node) {
  const int64_t axis = node.integer("axis", 0);
  if (node.has(1) && node[1].rank() > 0) return split_up(node[0], axis, node.sizes("", 1));
  const Size extent = node[0].size(axis), piece = node.has(1) ? node.only_size(1) : 1;
  const int64_t count = fixed_size((extent + piece - 1) / piece, "the length of a sequence");
  Values items = split_up(node[0], axis, pieces_of(extent, piece, count));
  if (node.has(1) || node.flag("keepdims", true)) return items;
  for (Value& item : items) item = squeeze(item, item.axis(axis));
  return items;
}

Values sequence_item(const Node& node) {
  const int64_t place = fixed_size(node.only_size(1), "its position"), count = std::ssize(node.items);
  if (place < -count || place >= count) invalid("there is no item {} among {}", place, count);
  return {node.items[axis_index(place, count)]};
}

Values concat_sequence(const Node& node) {
  const int64_t axis = node.integer("axis");
  Values items = node.items;
  for (Value& item : items) {
    if (node.flag("new_axis")) item = unsqueeze(item, unsqueeze(item, 0).axis(axis));
  }
  return {concat(items, axis)};
}

Value wrapped(Value x, int64_t axis, const Size& before, const Size& after) {
  const Size extent = x.size(axis);
  if ((extent - larger(before, after)).least() < 0) lacks("padding that wraps round more than once");
  if (before == 0 && after == 0) return x;
  return concat({slice(x, axis, extent - before, {}), x, slice(x, axis, 0, after)}, axis);
}

// Takes away what negative pads ask for.
Value cropped(Value x, const Axes& axes, const Shape& pads) {
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size front = larger(pads[i] * -1, 0), back = smaller(pads[axes.size() + i], 0);
    if (front != 0 || back != 0) x = slice(x, axes[i], front, larger(x.size(axes[i]) + back, 0));
  }
  return x;
}

Values padded(const Node& node) {
  const Shape pads = node.sizes(node.has("paddings") ? "paddings" : "pads", 1), none(node[0].rank(), 0);
  const Axes axes = node.has(3) ? node.fixed_sizes("axes", 3) : axes_from(0, none.size());
  if (pads.size() != 2 * axes.size()) invalid("it has {} pads for {} axes", pads.size(), axes.size());
  PadOp op{none, none};
  for (size_t i = 0; i < axes.size(); ++i) {
    op.before[node[0].axis(axes[i])] = larger(pads[i], 0);
    op.after[node[0].axis(axes[i])] = larger(pads[axes.size() + i], 0);
  }
  constexpr size_t kWrap = 3;
  const size_t mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (op.before == none && op.after == none) return {cropped(node[0], axes, pads)};
  // A crop may reach into constant padding, but the other modes repeat only what the crop has left.
  if (PadOp::Mode(mode) == PadOp::Mode::constant) {
    op.value = node.has(2) ? node.only_real(2) : node.real("value", 0);
    return {cropped(apply_op(op, {node[0]}), axes, pads)};
  }
  Value x = cropped(node[0], axes, pads);
  if (mode != kWrap) return {apply_op(PadOp{op.before, op.after, PadOp::Mode(mode)}, {x})};
  for (const int64_t axis : axes_from(0, none.size())) x = wrapped(x, axis, op.before[axis], op.after[axis]);
  return {x};
}

Values tiled(const Node& node) {
  Value x = node[0];
  const Shape repeats = node.sizes("", 1);
  if (repeats.size() != x.rank()) invalid("it has {} repeats for {} axes", repeats.size(), x.rank());
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    if (repeats[axis] == 1) continue;
    Shape shape = x.shape();
    const Size outer = product(part_of(shape, 0, axis)), inner = product(part_of(shape, axis));
    shape[axis] = shape[axis] * repeats[axis];
    x = reshape(broadcast(reshape(x, {outer, 1, inner}), {outer, repeats[axis], inner}), shape);
  }
  return {x};
}

Size block_size_of(const Node& node) {
  if (node[0].rank() != 4) invalid("its input has {} axes, and must have 4", node[0].rank());
  return node.integer("blocksize");
}

Values depth_to_space(const Node& node) {
  const Value x = node[0];
  const Size block = block_size_of(node), n = x.size(0), c = x.size(1) / (block * block), h = x.size(2), w = x.size(3);
  const Value blocks = node.choice("mode", {"DCR", "CRD"}) == 0
                           ? transpose(reshape(x, {n, block, block, c, h, w}), {0, 3, 4, 1, 5, 2})
                           : transpose(reshape(x, {n, c, block, block, h, w}), {0, 1, 4, 2, 5, 3});
  return {reshape(blocks, {n, c, h * block, w * block})};
}

Values space_to_depth(const Node& node) {
  const Value x = node[0];
  const Size block = block_size_of(node), n = x.size(0), c = x.size(1), h = x.size(2) / block, w = x.size(3) / block;
  const Axes order = node.choice("mode", {"DCR", "CRD"}) == 0 ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4};
  return {reshape(transpose(reshape(x, {n, c, h, block, w, block}), order), {n, c * block * block, h, w})};
}

constexpr Rule kLayoutRules[] = {
    {"Concat", 1, kAnyNumber, "axis",
     [](const Node& node) { return Values{concat(node.all(), node.integer("axis", 1))}; }},
    {"ConcatFromSequence", 11, 1, "axis new_axis", concat_sequence, Sequence::input},
    {"DepthToSpace", 1, 1, "blocksize mode", depth_to_space},
    {"Expand", 8, 2, "", [](const Node& node) { return Values{broadcast(node[0], node.sizes("", 1))}; }},
    {"Flatten", 1, 1, "axis", flattened},
    {"Pad", 1, 4, "mode paddings pads value", padded},
    {"Reshape", 1, 2, "allowzero shape", reshaped},
    {"SequenceAt", 11, 2, "", sequence_item, Sequence::input},
    {"SequenceConstruct", 11, kAnyNumber, "", [](const Node& node) { return node.all(); }, Sequence::output},
    {"Slice", 1, 5, "axes ends starts", sliced},
    {"SpaceToDepth", 1, 1, "blocksize mode", space_to_depth},
    {"Split", 1, 2, "axis num_outputs split", split_outputs},
    {"SplitToSequence", 11, 2, "axis keepdims", split_to_sequence, Sequence::output},
    {"Squeeze", 1, 2, "axes", squeezed},
    {"Tile", 6, 2, "", tiled},
    {"Transpose", 1, 1, "perm", transposed},
    {"Unsqueeze", 1, 2, "axes", unsqueezed},
};

}  // namespace

Rules layout_rules() { return kLayoutRules; }

}  // namespace hone::impl::translation
