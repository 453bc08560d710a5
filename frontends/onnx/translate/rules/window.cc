// The operators on images: convolutions, pools and resizing.
#include <algorithm>
#include <cmath>

#include "frontends/onnx/translate/rules.h"

namespace hone::impl::translation {
namespace {

enum class AutoPad { none, valid, upper, lower };

AutoPad auto_pad_of(const Node& node) {
  if (node.get<std::string>("auto_pad", "").empty()) return AutoPad::none;
  return AutoPad(node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

size_t image_rank(Value x) {
  if (x.rank() < 3) invalid("its input has {} axes, and an image has at least 3", x.rank());
  if (x.rank() > 2 + kAxes) lacks("images with {} spatial axes", x.rank() - 2);
  return x.rank() - 2;
}

Axes list_of(const Node& node, std::string_view key, size_t length, int64_t otherwise) {
  Axes list = node.integers(key);
  if (list.empty()) list.assign(length, otherwise);
  if (list.size() != length) invalid("it has {} {}, and needs {}", list.size(), key, length);
  if (std::ranges::any_of(list, [&](int64_t number) { return number < otherwise || number > INT32_MAX; }))
    invalid("its {} must be from {} to 2^31-1", key, otherwise);
  return list;
}

// With the pads as the node lists them.
Window window_of(const Node& node) {
  const size_t rank = image_rank(node[0]);
  const Axes pads = auto_pad_of(node) == AutoPad::none ? list_of(node, "pads", 2 * rank, 0) : Axes(2 * rank, 0);
  return {list_of(node, "strides", rank, 1), list_of(node, "dilations", rank, 1),
          Axes(pads.begin(), pads.begin() + rank), Axes(pads.begin() + rank, pads.end())};
}

Axes filter_of(const Node& node) {
  if (node[1].rank() != node[0].rank())
    invalid("its input has {} axes, and its filter {}", node[0].rank(), node[1].rank());
  Axes filter;
  for (const Size& size : part_of(node[1].shape(), 2)) filter.push_back(fixed_size(size, "a filter's size"));
  if (node.integers("kernel_shape", filter) != filter) invalid("its kernel_shape is not that of its filter");
  return filter;
}

Size reach_of(const Window& window, const Axes& filter, size_t axis) {
  return Size(filter[axis] - 1) * window.dilation[axis] + 1;
}

// Works out auto_pad=SAME_*, and returns the image. A window's pads are fixed, so those that follow a named size are
// added to the image instead, if some `value` stands for the padding.
Value pad_to_same(const Node& node, Value x, const Axes& filter, Window& window, std::optional<double> value) {
  const AutoPad mode = auto_pad_of(node);
  if (mode != AutoPad::upper && mode != AutoPad::lower) return x;
  PadOp op{{0, 0}, {0, 0}};
  for (size_t axis = 0; axis < filter.size(); ++axis) {
    const Size in = x.size(int64_t(axis) + 2), stride = window.stride[axis];
    const Size total = larger((in - 1) / stride * stride + reach_of(window, filter, axis) - in, 0);
    op.before.push_back(mode == AutoPad::upper ? total / 2 : total - total / 2);
    op.after.push_back(total - op.before.back());
  }
  if (is_fixed(op.before) && is_fixed(op.after)) {
    window.pad = evaluate(part_of(op.before, 2), {});
    window.pad_end = evaluate(part_of(op.after, 2), {});
    return x;
  }
  if (!value) lacks("padding whose size varies, for an average that leaves it out or a convolution of integers");
  op.value = *value;
  return apply_op(op, {x});
}

Values with_filter(const Node& node, Value x) { return node.has(2) ? Values{x, node[1], node[2]} : Values{x, node[1]}; }

Values transposed_convolution(const Node& node) {
  ConvOp op{window_of(node), node.integer("group", 1), true};
  const Axes filter = filter_of(node), wanted = node.integers("output_shape");
  const size_t rank = filter.size();
  const AutoPad mode = auto_pad_of(node);
  Window& window = op.window;
  op.output_pad = list_of(node, "output_padding", rank, 0);
  if (!wanted.empty() && wanted.size() != rank && wanted.size() != rank + 2)
    invalid("its output_shape has a wrong length");
  for (size_t axis = 0; axis < rank; ++axis) {
    const Size in = node[0].size(int64_t(axis) + 2);
    int64_t &before = window.pad[axis], &after = window.pad_end[axis], &extra = op.output_pad[axis];
    if (!wanted.empty() || mode == AutoPad::upper || mode == AutoPad::lower) {
      const Size out = wanted.empty() ? in * window.stride[axis] : wanted[wanted.size() - rank + axis];
      const Size full = (in - 1) * window.stride[axis] + reach_of(window, filter, axis) + extra;
      const int64_t total = fixed_size(full - out, "its padding"), cut = std::max<int64_t>(total, 0);
      before = mode == AutoPad::upper ? cut / 2 : cut - cut / 2;
      after = cut - before;
      extra += cut - total;
    }
    // Further outputs and padding at the end cancel, and a graph has fewer of the former than the stride.
    const int64_t common = extra >= window.stride[axis] ? std::min(extra, after) : 0;
    extra -= common, after -= common;
  }
  return {apply_op(op, with_filter(node, node[0]))};
}

Value pooled(const Node& node, Value x, Pooling kind, bool count_pad) {
  if (!node.has("kernel_shape")) invalid("it has no kernel_shape");
  PoolOp op{kind, list_of(node, "kernel_shape", image_rank(x), 1), window_of(node)};
  op.ceil = node.flag("ceil_mode") && auto_pad_of(node) <= AutoPad::valid;
  op.count_pad = count_pad;
  const std::optional<double> padding = kind == Pooling::max ? -HUGE_VAL
                                        : count_pad          ? std::optional(0.0)
                                                             : std::nullopt;
  const Value image = pad_to_same(node, x, op.filter, op.window, padding);
  // ONNX Runtime rounds the number of steps toward zero, so a window that is a little too large still gives one output.
  for (size_t axis = 0; axis < op.filter.size() && !op.ceil; ++axis) {
    Window& window = op.window;
    const Size room = image.size(int64_t(axis) + 2) + window.pad[axis] + window.pad_end[axis];
    const int64_t excess = (reach_of(window, op.filter, axis) - room).fixed().value_or(0);
    if (excess <= 0 || excess >= window.stride[axis]) continue;
    if (count_pad) lacks("an average with count_include_pad=1 whose window is larger than its image");
    window.pad_end[axis] += excess;
  }
  return apply_op(op, {image});
}

Values max_pool(const Node& node) {
  const Type type = node[0].type();
  return {cast(pooled(node, cast(node[0], is_integer(type) && !is_byte(type) ? Type::f32 : type), Pooling::max, false),
               type)};
}

Values average_pool(const Node& node) {
  return {pooled(node, node[0], Pooling::average, node.flag("count_include_pad"))};
}

template <Pooling kind>
Values global_pool(const Node& node) {
  return {apply_op(GlobalPoolOp{kind}, {node[0]})};
}

// The sum of squares is a pool along the channels.
Values local_response_norm(const Node& node) {
  const Value x = widened(node[0]);
  const int64_t size = node.integer("size");
  if (size < 1) invalid("its size is {}", size);
  const PoolOp pool{Pooling::average, {size, 1}, {.pad = {(size - 1) / 2, 0}, .pad_end = {size / 2, 0}}, false, true};
  const Value squares = reshape(x * x, {x.size(0), 1, x.size(1), product(part_of(x.shape(), 2))});
  const Value base = reshape(apply_op(pool, {squares}), x.shape()) * node.real("alpha", 1e-4) + node.real("bias", 1);
  return {cast(x * call(Function::pow, {base, like(x, -node.real("beta", 0.75))}), node[0].type())};
}

// A size for each axis of x, and a scale for each unless the sizes were given.
struct ResizeTarget {
  Shape sizes;
  std::vector<double> scales = {};
};

ResizeTarget target_by_scales(Value x, const Axes& axes, const std::vector<double>& scales) {
  if (scales.size() != axes.size()) invalid("it has {} scales for {} axes", scales.size(), axes.size());
  ResizeTarget target{x.shape(), std::vector<double>(x.rank(), 1)};
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!(scales[i] > 0)) invalid("one of its scales is {}", scales[i]);
    const Size in = x.size(axes[i]);
    // ONNX Runtime multiplies in f32, where 10 times 0.7 is 7.
    const Number out = in.fixed() ? Number{1, float(*in.fixed()) * float(scales[i])} : Number{in, scales[i]};
    if (!out.floor()) lacks("the scale {} for a size that varies", scales[i]);
    target.sizes[x.axis(axes[i])] = *out.floor();
    target.scales[x.axis(axes[i])] = scales[i];
  }
  return target;
}

ResizeTarget target_by_sizes(const Node& node, const Axes& axes) {
  const Value x = node[0];
  const Shape sizes = node.sizes("", 3);
  if (sizes.size() != axes.size()) invalid("it has {} sizes for {} axes", sizes.size(), axes.size());
  ResizeTarget target{x.shape()};
  for (size_t i = 0; i < axes.size(); ++i) target.sizes[x.axis(axes[i])] = sizes[i];
  const size_t policy = node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == 0 || axes.empty()) return target;
  const auto extent = [](const Size& size) { return double(fixed_size(size, "a size whose aspect ratio is kept")); };
  std::vector<double> ratios(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) ratios[i] = extent(sizes[i]) / std::max(extent(x.size(axes[i])), 1.0);
  const double scale = policy == 1 ? std::ranges::min(ratios) : std::ranges::max(ratios);
  target.scales.assign(x.rank(), 1);
  for (const int64_t axis : axes) {
    target.sizes[x.axis(axis)] = int64_t(std::llround(scale * extent(x.size(axis))));
    target.scales[x.axis(axis)] = scale;
  }
  return target;
}

std::vector<double> scales_in(const Node& node, size_t input) {
  std::vector<double> scales;
  for (const Number& number : node.numbers(input)) {
    if (!number.fixed()) lacks("scales that vary with a named size");
    scales.push_back(*number.fixed());
  }
  return scales;
}

// A graph resizes the axes after the first two. So two axes that stay as they are come to the front, or are added.
Value resampled(Value x, const ResizeTarget& target, Resampling resampling) {
  Axes kept, changed;
  for (const int64_t axis : axes_from(0, x.rank())) {
    const bool stays = target.sizes[axis] == x.size(axis) && (target.scales.empty() || target.scales[axis] == 1);
    (stays && kept.size() < 2 ? kept : changed).push_back(axis);
  }
  if (changed.empty()) return x;
  Axes order = kept, back(x.rank());
  order.insert(order.end(), changed.begin(), changed.end());
  for (size_t axis = 0; axis < order.size(); ++axis) back[order[axis]] = int64_t(axis);
  ResizeOp op{{}, std::move(resampling)};
  for (const int64_t axis : changed) {
    op.sizes.push_back(target.sizes[axis]);
    if (!target.scales.empty()) op.resampling.scales.push_back(target.scales[axis]);
  }
  x = transpose(x, order);
  const Type type = x.type();
  if (is_integer(type) && (op.resampling.mode != Resampling::Mode::nearest || type == Type::s64))
    lacks("this way to resize {}", name(type));
  const size_t added = 2 - kept.size();
  x = cast(reshape(x, joined(Shape(added, 1), x.shape())), type == Type::s32  ? Type::f64
                                                           : is_integer(type) ? Type::f32
                                                                              : type);
  x = cast(apply_op(op, {x}), type);
  return transpose(reshape(x, part_of(x.shape(), added)), back);
}

Values resized(const Node& node) {
  const Value x = node[0];
  const Axes axes = node.integers("axes", axes_from(0, x.rank()));
  const bool by_sizes = node.has(3) && product(node[3].shape()) != 0;
  const ResizeTarget target = by_sizes ? target_by_sizes(node, axes) : target_by_scales(x, axes, scales_in(node, 2));
  const Resampling resampling{
      Resampling::Mode(node.choice("mode", {"nearest", "linear", "cubic"})),
      Resampling::Coordinates(node.choice("coordinate_transformation_mode",
                                          {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"})),
      Resampling::Rounding(node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      node.real("cubic_coeff_a", -0.75)};
  if (node.flag("antialias")) lacks("antialias=1");
  if (node.flag("exclude_outside") && resampling.mode == Resampling::Mode::cubic) lacks("exclude_outside=1");
  return {resampled(x, target, resampling)};
}

// Upsample, and the first version of Resize.
Values upsampled(const Node& node) {
  const std::vector<double> scales = node.has(1) ? scales_in(node, 1) : node.get<std::vector<double>>("scales");
  const auto mode = Resampling::Mode(node.choice("mode", {"nearest", "linear"}));
  // The nearest element is the next one along an axis that shrinks, and the previous one along one that grows.
  const bool shrinks = std::ranges::any_of(scales, [](double scale) { return scale < 1; });
  if (shrinks && mode == Resampling::Mode::nearest && std::ranges::max(scales) > 1)
    lacks("shrinking and growing at once");
  return {resampled(
      node[0], target_by_scales(node[0], axes_from(0, node[0].rank()), scales),
      {mode, Resampling::Coordinates::asymmetric, shrinks ? Resampling::Rounding::ceil : Resampling::Rounding::floor})};
}

constexpr Rule kWindowRules[] = {
    {"AveragePool", 1, 1, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", average_pool},
    {"Conv", 1, 3, "auto_pad dilations group kernel_shape pads strides",
     [](const Node& node) { return Values{convolution_of(node)}; }},
    {"ConvTranspose", 1, 3, "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
     transposed_convolution},
    {"GlobalAveragePool", 1, 1, "", global_pool<Pooling::average>},
    {"GlobalMaxPool", 1, 1, "", global_pool<Pooling::max>},
    {"LRN", 1, 1, "alpha beta bias size", local_response_norm},
    {"MaxPool", 1, 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", max_pool},
    {"Resize", 10, 2, "mode", upsampled},
    {"Resize", 11, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode",
     resized},
    {"Upsample", 7, 2, "mode scales", upsampled},
};

}  // namespace

Value convolution_of(const Node& node) {
  ConvOp op{window_of(node), node.integer("group", 1)};
  const Value image = pad_to_same(node, node[0], filter_of(node), op.window, 0.0);
  return apply_op(op, with_filter(node, image));
}

ConvOp fixed_convolution_of(const Node& node) {
  ConvOp op{window_of(node), node.integer("group", 1)};
  pad_to_same(node, node[0], filter_of(node), op.window, std::nullopt);
  return op;
}

Rules window_rules() { return kWindowRules; }

}  // namespace hone::impl::translation
