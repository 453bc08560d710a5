// The text and the checks of a window, which convolutions and pooling share.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/graph/attributes.h"
#include "ops/graph/shape_rule.h"
#include "ops/window.h"

namespace hone::impl {

void window_attributes(Window& window, Attributes& keys);

// Checks that the list has one number, or one for each of `axes` axes, and that none is below `least` or huge.
void require_per_axis(const Extents& list, size_t axes, int64_t least, std::string_view key);
// Checks the window, and that the first input is an image without an empty spatial axis. Returns the number of those.
size_t require_window(const Window& window, bool may_crop, ShapeRule& rule);

// The number of a list for one spatial axis, counted from the image's first.
inline int64_t on_axis(const Extents& list, size_t axis) { return list[list.size() == 1 ? 0 : axis]; }

}  // namespace hone::impl
