// For an engine that has a dense pass compute bare sums, rearranges them, and only then applies the epilogue.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/engines/algorithm.h"

namespace hone::impl::cpu {

// The setting of that dense pass: its D receives the sums as they are.
Setting with_bare_sums(Setting setting);

// Finishes runs of pixels whose sums are adjacent. A pixel with few features fills only a part of a vector, so where
// the pixels are adjacent in D too, many of them count as one wide row, for which bias and scale are repeated.
class LateEpilogue {
 public:
  // `d_pitch` leads from a pixel to the next in D, and may be negative.
  LateEpilogue(const Setting& setting, int64_t features, int64_t d_pitch);

  int64_t shared_bytes() const { return 2 * row_pixels_ * features_ * word_; }
  // The output to finish with. Its bias and scale may lie in `shared`.
  Output widen(Output output, std::byte* shared) const;
  // The first pixel's first feature is element `d_offset` of D, in `channel`.
  void finish(const Output& widened, const std::byte* sums, int64_t pixels, int64_t d_offset, int64_t channel) const;

  double cycles_per_pixel(int64_t lanes) const;

 private:
  int64_t features_, d_pitch_, word_, row_pixels_;
};

}  // namespace hone::impl::cpu
