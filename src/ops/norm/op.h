// Normalisations. Each gives (x - mean) / sqrt(variance + epsilon) * scale + bias. All inputs have one floating-point
// type.
#pragma once

#include <cstdint>

namespace hone::impl {

// Over the axes from `axis` on. The inputs are x, an optional scale and an optional bias, which broadcast to x.
struct LayerNormOp {
  bool rms = false;  // Whether it is rms_norm, which takes the mean to be 0.
  int64_t axis = -1;
  double epsilon = 1e-5;
};

// Over each group of channels of each image. The inputs are x [N, C, axes] with a fixed C, an optional scale [C] and an
// optional bias [C].
struct GroupNormOp {
  int64_t groups = 1;
  double epsilon = 1e-5;
};

// For inference. The inputs are x [N, C, axes], and a scale, a bias, a mean and a variance, each [C]. If x has 16
// bits, those four may all be f32, as they are in mixed precision.
struct BatchNormOp {
  double epsilon = 1e-5;
};

}  // namespace hone::impl
