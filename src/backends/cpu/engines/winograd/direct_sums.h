// The textbook sums of one Winograd tile, for when its own are not finite.
//
// The transforms mix all of a tile's inputs. So they spread a NaN to outputs that do not depend on it, turn an infinity
// into NaN, and can overflow where no sum does. A sum that comes out finite has met none of that.
#pragma once

#include <array>
#include <cstdint>

#include "backends/cpu/engines/algorithm.h"
#include "backends/cpu/microkernels/direct.h"
#include "backends/cpu/pack/packed_taps.h"

namespace hone::impl::cpu {

// A row of sums for each of a tile's outputs, or for each tap of a filter.
struct SumBox {
  float* start;
  std::array<int64_t, kAxes> pitches, sizes;
  Range columns;  // The features of a group, or in a filter gradient its channels, that a row holds.

  template <class Visit>
  void for_each_row(const Visit& visit) const {
    for (int64_t z = 0; z < sizes[0]; ++z) {
      for (int64_t y = 0; y < sizes[1]; ++y) {
        for (int64_t x = 0; x < sizes[2]; ++x)
          visit(Spatial{z, y, x}, start + z * pitches[0] + y * pitches[1] + x * pitches[2]);
      }
    }
  }
};

class DirectSums {
 public:
  DirectSums(const Setting& setting, const Correlation& forward, int64_t lanes);

  // The part of the box from the first vector of columns with a sum that is not finite to the last. It may be empty.
  SumBox spoiled_part(const SumBox& box) const;
  // For the tile of this image whose first output is `first`. `a` is the group's. B is packed as `taps`, or without
  // them is as the caller gave it.
  void sum_outputs(const SumBox& box, const float* a, const std::byte* b, const PackedTaps* taps, int64_t group,
                   int64_t image, const Spatial& first) const;
  // For one feature, whose first gradient is `gradients`. `inputs` are the group's.
  void sum_filter(const SumBox& box, const float* inputs, const float* gradients) const;

 private:
  bool is_finite(const SumBox& box, Range columns) const;
  void add_tap(const SumBox& box, const float* a, const Spatial& first, const Spatial& tap, const float* weights,
               int64_t channels) const;

  const Correlation c_;
  const int64_t lanes_;
  const DirectKernels kernels_;
  const PanelPacker packer_;
};

}  // namespace hone::impl::cpu
