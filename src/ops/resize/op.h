// Resampling of the spatial axes of floating-point images [N, C, axes], as in ONNX.
#pragma once

#include <vector>

#include "graph/size.h"

namespace hone::impl {

struct Resampling {
  enum class Mode { nearest, linear, cubic };
  enum class Coordinates { half_pixel, pytorch_half_pixel, align_corners, asymmetric };
  enum class Rounding { half_down, half_up, floor, ceil };  // Of `nearest`.

  Mode mode = Mode::nearest;
  Coordinates coordinates = Coordinates::half_pixel;
  Rounding rounding = Rounding::half_down;
  double cubic_a = -0.75;
  std::vector<double> scales =
      {};  // One for each axis. If there are none, a scale is the output's size over the input's.
};

struct ResizeOp {
  Shape sizes;  // Of the output's spatial axes.
  Resampling resampling = {};
};

}  // namespace hone::impl
