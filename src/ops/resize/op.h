// Resampling of the spatial axes of floating-point images [N, C, axes], as in ONNX.
#pragma once

#include <vector>

#include "graph/size.h"

namespace hone::impl {

// Beyond the image, its edge repeats. `coordinates` says where output i lies in the input:
//
//   half_pixel           (i + 0.5) / scale - 0.5
//   pytorch_half_pixel   The same, but 0 if there is one output.
//   align_corners        i * (in - 1) / (out - 1), or 0 if there is one output.
//   asymmetric           i / scale
struct Resampling {
  enum class Mode { nearest, linear, cubic };
  enum class Coordinates { half_pixel, pytorch_half_pixel, align_corners, asymmetric };
  enum class Rounding { half_down, half_up, floor, ceil };  // Of `nearest`.

  Mode mode = Mode::nearest;
  Coordinates coordinates = Coordinates::half_pixel;
  Rounding rounding = Rounding::half_down;
  double cubic_a = -0.75;
  // One for each axis. If there are none, a scale is the output's size over the input's.
  std::vector<double> scales = {};
};

// The text needs `sizes`, `scales` or both. A size that it leaves out is the input's times the scale, rounded down.
struct ResizeOp {
  Shape sizes;  // Of the output's spatial axes.
  Resampling resampling = {};
};

}  // namespace hone::impl
