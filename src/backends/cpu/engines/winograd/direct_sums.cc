#include "backends/cpu/engines/winograd/direct_sums.h"

#include <algorithm>

namespace hone::impl::cpu {
namespace {

// The weights of one tap are packed on the stack, in blocks of this size, for all the outputs of a tile to use.
constexpr int64_t kDirectChannels = 32, kDirectColumns = 64;

SumBox part_of(const SumBox& box, Range columns) {
  return {box.start + columns.begin - box.columns.begin, box.pitches, box.sizes, columns};
}

}  // namespace

DirectSums::DirectSums(const Setting& setting, const Correlation& forward, int64_t lanes)
    : c_(forward),
      lanes_(lanes),
      kernels_(direct_kernels(setting.machine.isa)),
      packer_(forward, Arithmetic::f32, setting.machine.isa, lanes, kDirectColumns) {}

bool DirectSums::is_finite(const SumBox& box, Range columns) const {
  const float* start = part_of(box, columns).start;
  for (int64_t z = 0; z < box.sizes[0]; ++z) {
    for (int64_t y = 0; y < box.sizes[1]; ++y) {
      if (!kernels_.all_finite(start + z * box.pitches[0] + y * box.pitches[1], box.pitches[2], box.sizes[2],
                               columns.size()))
        return false;
    }
  }
  return true;
}

SumBox DirectSums::spoiled_part(const SumBox& box) const {
  if (is_finite(box, box.columns)) return part_of(box, {box.columns.begin, box.columns.begin});
  Range spoiled{box.columns.end, box.columns.begin};
  for (int64_t first = box.columns.begin; first < box.columns.end; first += lanes_) {
    const Range vector = intersect({first, first + lanes_}, box.columns);
    if (!is_finite(box, vector)) spoiled = {std::min(spoiled.begin, first), vector.end};
  }
  return part_of(box, spoiled);
}

// A tile's outputs lie as far apart as its taps do.
void DirectSums::add_tap(const SumBox& box, const float* a, const Spatial& first, const Spatial& tap,
                         const float* weights, int64_t channels) const {
  box.for_each_row([&](const Spatial& cell, float* sums) {
    int64_t offset = 0;
    for (int i = 0; i < kAxes; ++i) {
      const Axis& axis = c_.axes[i + 1];
      const int64_t position = axis.position(first[i] + cell[i] * axis.dilation, tap[i]);
      if (!axis.contains(position)) return;
      offset += position * axis.a_pitch;
    }
    kernels_.add_product(
        {sums, a + offset, weights, 1, round_up(box.columns.size(), lanes_), channels, box.columns.size()});
  });
}

void DirectSums::sum_outputs(const SumBox& box, const float* a, const std::byte* b, const PackedTaps* taps,
                             int64_t group, int64_t image, const Spatial& first) const {
  box.for_each_row([&](const Spatial& /*cell*/, float* sums) { std::fill_n(sums, box.columns.size(), 0.0F); });
  alignas(kCacheLine) std::array<float, kDirectChannels * kDirectColumns> weights;
  a += image * c_.axes[kImage].a_pitch;
  const int64_t wide = c_.axes[kX].taps, high = c_.axes[kY].taps;
  for (int64_t column = box.columns.begin; column < box.columns.end; column += kDirectColumns) {
    const SumBox part = part_of(box, intersect({column, column + kDirectColumns}, box.columns));
    for (int64_t tap = 0; tap < c_.taps(); ++tap) {
      for (int64_t channel = 0; channel < c_.channels; channel += kDirectChannels) {
        const int64_t count = std::min(kDirectChannels, c_.channels - channel), term = tap * c_.channels + channel;
        if (taps != nullptr) {
          taps->copy(b, group, tap, {channel, channel + count}, part.columns, weights.data());
        } else {
          packer_.pack(b, group, {term, term + count}, part.columns, reinterpret_cast<std::byte*>(weights.data()));
        }
        add_tap(part, a + channel, first, {tap / wide / high, tap / wide % high, tap % wide}, weights.data(), count);
      }
    }
  }
}

void DirectSums::sum_filter(const SumBox& box, const float* inputs, const float* gradients) const {
  const Axis &images = c_.axes[kImage], &z = c_.axes[kZ], &y = c_.axes[kY], &x = c_.axes[kX];
  box.for_each_row([&](const Spatial& /*tap*/, float* sums) { std::fill_n(sums, box.columns.size(), 0.0F); });
  // One line of outputs is summed for all taps before the next, so that its inputs stay in the cache.
  for (int64_t line = 0; line < images.out * z.out * y.out; ++line) {
    const int64_t image = line / y.out / z.out, depth = line / y.out % z.out, row = line % y.out;
    box.for_each_row([&](const Spatial& tap, float* sums) {
      const Range outputs = x.outputs_inside(tap[2]);
      if (!z.contains(z.position(depth, tap[0])) || !y.contains(y.position(row, tap[1])) || outputs.size() == 0) return;
      kernels_.add_product({sums,
                            gradients + c_.d_origin + image * images.d_pitch + depth * z.d_pitch + row * y.d_pitch +
                                outputs.begin * x.d_pitch,
                            inputs + image * images.a_pitch + z.position(depth, tap[0]) * z.a_pitch +
                                y.position(row, tap[1]) * y.a_pitch + x.position(outputs.begin, tap[2]) * x.a_pitch +
                                box.columns.begin,
                            x.d_pitch, x.stride * x.a_pitch, outputs.size(), box.columns.size()});
    });
  }
}

}  // namespace hone::impl::cpu
