// Brings a convolution with few or odd channels within the reach of the copy engine, which starts only at multiples of
// 16 bytes. The image is copied with its padding along x, and with enough further channels of zeros that every window
// starts at such a multiple. A line of a window is then one run of memory, and counts as the channels of a single tap.
#pragma once

#include "backends/cuda/tensor_maps.h"
#include "backends/gpu/recipe.h"

namespace hone::impl::cuda {

class Widening {
 public:
  static bool applies_to(const Problem& problem);
  explicit Widening(const Problem& problem);

  // Of a line of a window.
  int64_t channels() const { return problem_.conv.filter[2] * pixel_; }
  // Of the copies of the image and of the filter.
  int64_t bytes() const;
  // Adds the stages that make those, changes `product` to read them, and returns the new image.
  Image add_copies(gpu::Recipe& recipe, gpu::Nest& product) const;

 private:
  const Problem& problem_;
  int64_t pixel_, width_, taps_;  // The elements of a pixel, and the pixels in a line of the image and of the filter.
};

}  // namespace hone::impl::cuda
