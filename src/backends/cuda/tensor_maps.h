// The operands of a nest as the maps of Hopper's copy engine, the Tensor Memory Accelerator.
#pragma once

#include <optional>
#include <string>

#include "backends/gpu/nest.h"
#include "backends/gpu/tensor_map.h"

namespace hone::impl::cuda {

// The map of a factor, without the size of its boxes. Its dimensions are channel, line, tap and batch, where a line is
// a row of A or a column of B. A transposed factor has the first two swapped.
struct FactorMap {
  gpu::TensorMap map;
  bool transposed = false;
  // For an image, the macros X_OF(row), Y_OF(row) and IMAGE_OF(row), which give the start of a window, and
  // X_OF_TAP(tap) and Y_OF_TAP(tap), which count from there.
  std::string window_macros = {};
};

// The A of a convolution of rank 1 or 2, or of its data gradient.
struct Image {
  std::array<Dim, 4> dims;  // Channel, x, y and image.
  ConvShape windows;
};
Image image_of(const Problem& problem);

// These give nothing if the copy engine cannot reach the operand.
std::optional<FactorMap> map_of_a(const Problem& problem, const gpu::Nest& nest);
std::optional<FactorMap> map_of_image(const Problem& problem, const gpu::Nest& nest, const Image& image);
std::optional<FactorMap> map_of_b(const Problem& problem, const gpu::Nest& nest);
// Its dimensions are column, row, the run of a split sum, and batch.
std::optional<gpu::TensorMap> map_of_d(const Problem& problem, const gpu::Nest& nest);
// The D of a convolution as an image, whose dimensions are column, x, y and image.
std::optional<gpu::TensorMap> map_of_pixels(const Problem& problem, const gpu::Nest& nest);
// Its A, where the first dimension runs through all the channels of a whole line, and the second has one step.
std::optional<gpu::TensorMap> map_of_image_lines(const Problem& problem, const gpu::Nest& nest);

}  // namespace hone::impl::cuda
