// An operand as a copy engine sees it, which moves boxes of it between global and shared memory by itself.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "ops/tensors.h"

namespace hone::impl::gpu {

// The tensors that a kernel takes, in their order.
enum Argument { kA, kB, kC, kD, kBias, kScale, kPreAct, kUnrounded, kDirectA, kArgumentCount };

// Elements of a box that lie outside the tensor are read as zeros, and are not written.
struct TensorMap {
  // For an image, whose dimensions are channel, x, y and image. Along x and along y, the windows start at `first` and
  // at each `stride` from there to `last`. The lines of a box are then the same tap of successive windows.
  struct Windows {
    std::array<int64_t, 2> first, last, stride;
  };

  Argument argument;
  Type type;
  std::array<Dim, 4> dims;          // Innermost first.
  std::array<int64_t, 3> box = {};  // Its extents in the first three. A run along the first is a line.
  bool swizzled = true;  // If so, a line has 32, 64 or 128 bytes, whose chunks are permuted in shared memory.
  std::optional<Windows> windows = {};
};

}  // namespace hone::impl::gpu
