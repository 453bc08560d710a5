#include "frontends/onnx/window.h"

#include <algorithm>

#include "base/fail.h"
#include "base/integers.h"
#include "base/words.h"
#include "frontends/onnx/signatures.h"

namespace hone::impl::onnx_reader {
namespace {

constexpr int64_t kMostStep = int64_t{1} << 22;  // Its product with any size fits 63 bits.

Shape per_axis(const Node& node, const std::string& key, size_t count, int64_t usual, int64_t least) {
  Shape list = node.integers(key, Shape(count, usual));
  const auto fits = [&](int64_t number) { return number >= least && number <= kMostStep; };
  if (list.size() != count || !std::ranges::all_of(list, fits))
    invalid("{}={}: expected {} numbers from {} to {}", key, shape_text(list), count, least, kMostStep);
  return list;
}

Shape spatial(const Shape& shape) {
  if (shape.size() < 3) invalid("the shape {} has no spatial axis", shape_text(shape));
  return {shape.begin() + 2, shape.end()};
}

std::string auto_pad(const Node& node) {
  std::string mode = node.text("auto_pad", "");
  if (mode.empty()) return "NOTSET";
  if (mode != "NOTSET" && mode != "VALID" && mode != "SAME_UPPER" && mode != "SAME_LOWER")
    invalid("auto_pad={}: expected NOTSET, VALID, SAME_UPPER or SAME_LOWER", printable(mode));
  return mode;
}

// All but `in`, `out` and automatic padding.
Window as_written(const Node& node, const Shape& filter) {
  const size_t rank = filter.size();
  Window window;
  window.filter = filter;
  window.stride = per_axis(node, "strides", rank, 1, 1);
  window.dilation = per_axis(node, "dilations", rank, 1, 1);
  const Shape pads = auto_pad(node) == "NOTSET" ? per_axis(node, "pads", 2 * rank, 0, -kMostStep) : Shape(2 * rank);
  window.pad.assign(pads.begin(), pads.begin() + std::ssize(filter));
  window.pad_end.assign(pads.begin() + std::ssize(filter), pads.end());
  return window;
}

int64_t reach(const Window& window, size_t axis) { return window.dilation[axis] * (window.filter[axis] - 1) + 1; }

// The farthest that the filter can move along the padded input.
int64_t travel(const Window& window, size_t axis) {
  return window.in[axis] + window.pad[axis] + window.pad_end[axis] - reach(window, axis);
}

// As in ONNX's reference, SAME never crops. ONNX Runtime does so where the stride is well above the filter's size.
void share_padding(Window& window, size_t axis, int64_t total, const std::string& mode) {
  total = std::max<int64_t>(total, 0);
  window.pad[axis] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
  window.pad_end[axis] = total - window.pad[axis];
}

Window forward_window(const Node& node, const Shape& x, const Shape& filter) {
  Window window = as_written(node, filter);
  window.in = spatial(x);
  const std::string mode = auto_pad(node);
  for (size_t i = 0; i < filter.size(); ++i) {
    const int64_t in = window.in[i], stride = window.stride[i];
    if (mode.starts_with("SAME"))
      share_padding(window, i, (ceil_div(in, stride) - 1) * stride + reach(window, i) - in, mode);
    const int64_t out = floor_div(travel(window, i), stride) + 1;
    if (out < 1) invalid("the filter {} does not fit the padded input {}", shape_text(filter), shape_text(window.in));
    window.out.push_back(out);
  }
  return window;
}

Window transposed_window(const Node& node, const Shape& x, const Shape& filter) {
  const size_t rank = filter.size();
  Window window = as_written(node, filter);
  window.out = spatial(x);
  const std::string mode = auto_pad(node);
  const Shape extra = per_axis(node, "output_padding", rank, 0, 0);
  // Some exporters put the batch and the channels in front.
  const bool has_leading = node.integers("output_shape").size() == rank + 2;
  const Shape asked = per_axis(node, "output_shape", has_leading ? rank + 2 : rank, 0, 0);
  for (size_t i = 0; i < rank; ++i) {
    const int64_t stride = window.stride[i], covered = stride * (window.out[i] - 1) + reach(window, i);
    int64_t size = asked[asked.size() - rank + i];
    // As in ONNX Runtime and ONNX's shape inference, SAME adds no positions that a short filter does not reach.
    if (size == 0 && mode.starts_with("SAME")) size = std::min(window.out[i] * stride, covered + extra[i]);
    if (size != 0)
      share_padding(window, i, covered + extra[i] - size, mode);
    else
      size = covered + extra[i] - window.pad[i] - window.pad_end[i];
    if (size < 1) invalid("the padding leaves no output");
    window.in.push_back(size);
    // Output padding of a stride or more would give the forward convolution another position, unless it is cropped.
    if (floor_div(travel(window, i), stride) + 1 != window.out[i]) window.pad_end[i] = covered - size - window.pad[i];
  }
  return window;
}

}  // namespace

Window convolution_window(const Node& node) {
  const Signature& signature = signature_of(node);
  const Shape x = node.has_channels_last() ? channels_first(node.shape(0)) : node.shape(0);
  const Shape w = node.op == "com.microsoft.NhwcConv" ? channels_first(node.shape(1)) : node.shape(signature.b);
  const int64_t groups = node.integer("group", 1);
  if (groups < 1 || groups > kMostStep) invalid("group={}: expected a number from 1 to {}", groups, kMostStep);
  const Shape filter = spatial(w);
  const int64_t channels = signature.transposed ? w[0] : w[1] * groups;
  // ONNX Runtime's blocked layout pads the channels.
  const bool is_padded = node.domain == "com.microsoft.nchwc";
  if (x.size() != w.size() || (is_padded ? x[1] > channels : x[1] != channels))
    invalid("the input {} does not fit the weights {} with group={}", shape_text(x), shape_text(w), groups);
  Window window = signature.transposed ? transposed_window(node, x, filter) : forward_window(node, x, filter);
  window.n = x[0];
  window.c = w[1] * groups;
  window.k = w[0];
  window.groups = groups;
  return window;
}

}  // namespace hone::impl::onnx_reader
