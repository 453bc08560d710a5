// A correlation's outputs as Winograd tiles, and the transforms of one tile in all its axes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/cpu/engines/algorithm.h"
#include "backends/cpu/engines/winograd/direct_sums.h"
#include "backends/cpu/microkernels/transforms.h"

namespace hone::impl::cpu {

using AxisTransforms = std::array<const Transform*, kAxes>;

// The multiple of the true outputs that the transforms give.
inline int64_t multiple_of(const AxisTransforms& each) {
  return each[0]->multiple * each[1]->multiple * each[2]->multiple;
}

// The transform with this many outputs for an axis, or the largest smaller one; null if there is none.
const Transform* find_transform(const Setting& setting, const Axis& axis, int64_t outputs);
// A dilated axis is tiled as `dilation` interleaved axes.
int64_t tiles_along(const Axis& axis, int64_t outputs);

// A transformed tile has a row of numbers for each of its points. `Spread` says where those rows lie.
struct Spread {
  float* start;
  int64_t point_pitch;
};

// A and its channels are counted in words, as the transforms count them.
Correlation in_words(Correlation correlation, Arithmetic arithmetic);

// The correlation is one in words.
class Tiling {
 public:
  Tiling(const Setting& setting, const Correlation& correlation, const AxisTransforms& transforms, int64_t lanes);

  int64_t tiles() const { return tiles_; }
  int64_t tiles_in_a_band() const { return std::ssize(spots_.back()); }
  int64_t points() const { return points_; }
  int64_t scratch_bytes() const { return box_pitches_[0] * box_depth_ * int64_t{sizeof(float)}; }

  // Each of these handles `length` adjacent channels, at least a vector's worth. Tile t has its rows t * pitch further
  // on.
  void transform_inputs(const float* a, Range tiles, int64_t length, Spread to, int64_t pitch, float* scratch) const;
  // As above, for the gradients of the outputs.
  void transform_gradients(const float* d, Range tiles, int64_t length, Spread to, int64_t pitch, float* scratch) const;
  void transform_filter(const float* taps, int64_t tap_pitch, int64_t length, Spread to, float* scratch) const;
  // These two finish some columns of a group through `output`, and may read up to a whole vector of them. Sums that
  // are not finite are worked out again from the operands: from the packed B if `taps` is its layout.
  void finish_outputs(Spread from, int64_t pitch, Range tiles, int64_t group, Range features, const Operands& operands,
                      const Output& output, float* scratch, const PackedTaps* taps = nullptr) const;
  void finish_filter(Spread from, int64_t group, int64_t feature, Range channels, const Operands& operands,
                     float* scratch) const;

 private:
  using Pitches = std::array<int64_t, kAxes>;
  using Ranges = std::array<Range, kAxes>;
  struct Spot {
    int64_t first, a_offset, d_offset;
    Range inputs, outputs;  // Those of the tile that exist.
  };
  struct Place {
    int64_t image;
    Spatial first;  // Of its outputs.
    int64_t a_offset, d_offset;
    Ranges inputs, outputs;
  };
  struct Target {
    float* start;
    Pitches pitches;
    const Output* output = nullptr;  // If set, the last axis finishes through it, at `offset` and not at `start`.
    int64_t offset = 0, channel = 0;
  };

  template <class Visit>
  void for_each_tile(Range tiles, const Visit& visit) const;
  Pitches pitches_of(Spread spread) const;
  bool apply(Stage stage, const float* from, Pitches pitches, Ranges present, const Ranges& kept, const Target& target,
             int64_t length, float* scratch) const;
  void expand(Stage stage, const float* from, const Pitches& pitches, const Ranges& present, int64_t length, Spread to,
              float* scratch) const;
  // `offset` and `channel` are those of column 0. sum_directly(direct, box) fills a box with the textbook sums.
  template <class SumDirectly>
  void contract(Stage stage, Spread from, const Ranges& kept, const Pitches& pitches, Range columns,
                const Output& output, int64_t offset, int64_t channel, float* scratch,
                const SumDirectly& sum_directly) const;

  const Correlation c_;
  const AxisTransforms transforms_;
  const int64_t lanes_;
  std::optional<DirectSums> direct_;       // For floats.
  std::optional<ExactDivision> division_;  // For integers.
  std::array<std::vector<Spot>, kAxes> spots_;
  int64_t tiles_, points_ = 1;
  int last_axis_ = kAxes - 1;  // Axes are transformed from x outward; those with one point are passed over.
  int64_t chunk_;              // The channels that are transformed at a time, so that the scratch stays in L1.
  Pitches a_pitches_{}, d_pitches_{}, box_pitches_{};
  int64_t box_depth_;
  Ranges all_points_{};
};

}  // namespace hone::impl::cpu
