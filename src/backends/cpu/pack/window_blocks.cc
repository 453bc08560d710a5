#include "backends/cpu/pack/window_blocks.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

namespace hone::impl::cpu {

WindowBlocks::WindowBlocks(const Correlation& correlation, int64_t element_bytes, int64_t most_pixels)
    : c_(correlation), element_(element_bytes) {
  int64_t last_pixel = 0;
  for (int i = kX; i >= 0; --i) {
    const Axis& axis = c_.axes[i];
    counts_[i] = ceil_div(axis.out, most_pixels);
    outputs_[i] = ceil_div(axis.out, counts_[i]);
    most_pixels = std::max<int64_t>(most_pixels / axis.out, 1);
    inputs_[i] = (outputs_[i] - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
    pitches_[i] = axis.a_pitch * element_;
    last_pixel += (outputs_[i] - 1) * axis.stride * pitches_[i];
    copies_ = copies_ || axis.interior().size() < axis.out;
  }
  copies_ = copies_ || last_pixel > INT32_MAX;
  for (int i = kX; i >= 0 && copies_; --i)
    pitches_[i] = i == kX ? c_.channels * element_ : inputs_[i + 1] * pitches_[i + 1];
}

int64_t WindowBlocks::count() const {
  return std::reduce(counts_.begin(), counts_.end(), int64_t{1}, std::multiplies());
}

int64_t WindowBlocks::pixels() const {
  return std::reduce(outputs_.begin(), outputs_.end(), int64_t{1}, std::multiplies());
}

WindowBlocks::Block WindowBlocks::block(int64_t index) const {
  Place corner;
  int64_t first = 0, size = 1, pitch = 1;
  for (int i = kX; i >= 0; pitch *= c_.axes[i--].out) {
    const int64_t along = counts_[i] == 1 ? 0 : std::exchange(index, index / counts_[i]) % counts_[i];
    const Range outputs = block_of(c_.axes[i].out, outputs_[i], along);
    corner[i] = c_.axes[i].position(outputs.begin);
    first += outputs.begin * pitch;
    size *= outputs.size();
  }
  return {{first, first + size}, corner};
}

int64_t WindowBlocks::offset_of(const Block& block) const {
  int64_t offset = 0;
  for (int i = 0; i <= kX; ++i) offset += block.corner[i] * c_.axes[i].a_pitch;
  return offset * element_;
}

void WindowBlocks::copy(const Movers& movers, const std::byte* a, const Block& block, const Block* earlier,
                        std::byte* to) const {
  bool has_zeros = earlier != nullptr;
  for (int i = 0; i <= kX && has_zeros; ++i)
    has_zeros = intersect(inside(block, i), inside(*earlier, i)).size() == inside(*earlier, i).size();
  if (!has_zeros) std::memset(to, 0, copy_bytes());
  Place present, from_pitches;
  int64_t from = offset_of(block);
  for (int i = 0; i <= kX; ++i) {
    const Range range = inside(block, i);
    if (range.size() == 0) return;
    present[i] = range.size();
    from_pitches[i] = c_.axes[i].a_pitch * element_;
    from += range.begin * from_pitches[i];
    to += range.begin * pitches_[i];
  }
  // The rows of a move are lines, or pixels if there are gaps between those.
  const bool gaps = from_pitches[kX] != pitches_[kX];
  const int rows = gaps ? kX : kY;
  for (int64_t image = 0; image < present[kImage]; ++image) {
    for (int64_t z = 0; z < present[kZ]; ++z) {
      for (int64_t y = 0; y < (gaps ? present[kY] : 1); ++y) {
        const auto at = [&](const Place& pitches) {
          return image * pitches[kImage] + z * pitches[kZ] + y * pitches[kY];
        };
        movers.copy({a + from + at(from_pitches), from_pitches[rows], to + at(pitches_), pitches_[rows], present[rows],
                     (gaps ? 1 : present[kX]) * pitches_[kX]});
      }
    }
  }
}

std::vector<int32_t> WindowBlocks::pixel_offsets() const {
  std::vector<int32_t> offsets(pixels());
  for (int64_t pixel = 0; pixel < std::ssize(offsets); ++pixel) {
    const Place at = c_.place(pixel);
    for (int i = 0; i <= kX; ++i) offsets[pixel] += int32_t(at[i] * c_.axes[i].stride * pitches_[i]);
  }
  return offsets;
}

std::vector<int64_t> WindowBlocks::term_offsets() const {
  const bool flipped = c_.b_origin != 0;
  std::vector<int64_t> offsets;
  for (int64_t stored = 0; stored < c_.taps(); ++stored) {
    int64_t tap = flipped ? c_.taps() - 1 - stored : stored, offset = 0;
    for (int i = kX; tap > 0; tap /= c_.axes[i--].taps)
      offset += tap % c_.axes[i].taps * c_.axes[i].dilation * pitches_[i];
    for (int64_t channel = 0; channel < c_.channels; ++channel) offsets.push_back(offset + channel * element_);
  }
  return offsets;
}

}  // namespace hone::impl::cpu
