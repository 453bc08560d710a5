#include "ops/graph/window_rule.h"

namespace hone::impl {
namespace {

// The product of two such numbers cannot overflow.
constexpr int64_t kLargestInWindow = INT32_MAX;

}  // namespace

void window_attributes(Window& window, Attributes& keys) {
  keys.optional("stride", window.stride, {1});
  keys.optional("dilation", window.dilation, {1});
  keys.optional("pad", window.pad, {0});
  keys.optional("pad_end", window.pad_end, window.pad);
}

void require_per_axis(const Extents& list, size_t axes, int64_t least, std::string_view key) {
  if (list.size() != 1 && list.size() != axes)
    invalid("{} has {} numbers: expected one, or one for each of the {} spatial axes", key, list.size(), axes);
  for (const int64_t number : list) {
    if (number < least || number > kLargestInWindow)
      invalid("{} must be from {} to {}, not {}", key, least, kLargestInWindow, number);
  }
}

size_t require_window(const Window& window, bool may_crop, ShapeRule& rule) {
  rule.require_rank(0, 3, 2 + kAxes, "the image");
  const size_t axes = rule.rank() - 2;
  require_per_axis(window.stride, axes, 1, "stride");
  require_per_axis(window.dilation, axes, 1, "dilation");
  require_per_axis(window.pad, axes, may_crop ? -kLargestInWindow : 0, "pad");
  require_per_axis(window.pad_end, axes, may_crop ? -kLargestInWindow : 0, "pad_end");
  for (size_t axis = 2; axis < rule.rank(); ++axis)
    rule.require(rule.shape()[axis] - 1, "axis {} of the image is empty", axis);
  return axes;
}

}  // namespace hone::impl
