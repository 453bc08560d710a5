#include "engine/resize_taps.h"

#include <algorithm>
#include <cmath>

namespace hone::impl {
namespace {

double source_coordinate(const Resampling& resampling, size_t axis, double inputs, double outputs, double position) {
  // Dividing last keeps a coordinate exact that lies on a tie of the rounding.
  const auto unscaled = [&](double x) {
    return resampling.scales.empty() ? x * inputs / outputs : x / resampling.scales[axis];
  };
  switch (resampling.coordinates) {
    case Resampling::Coordinates::half_pixel:
      return unscaled(position + 0.5) - 0.5;
    case Resampling::Coordinates::pytorch_half_pixel:
      return outputs > 1 ? unscaled(position + 0.5) - 0.5 : 0;
    case Resampling::Coordinates::align_corners:
      return outputs > 1 ? position * (inputs - 1) / (outputs - 1) : 0;
    case Resampling::Coordinates::asymmetric:
      return unscaled(position);
  }
  __builtin_unreachable();
}

double nearest_source(Resampling::Rounding rounding, double coordinate) {
  switch (rounding) {
    case Resampling::Rounding::half_down:
      return std::ceil(coordinate - 0.5);
    case Resampling::Rounding::half_up:
      return std::floor(coordinate + 0.5);
    case Resampling::Rounding::floor:
      return std::floor(coordinate);
    case Resampling::Rounding::ceil:
      return std::ceil(coordinate);
  }
  __builtin_unreachable();
}

// Keys' cubic convolution kernel, at a distance of at most 2.
double keys_weight(double a, double distance) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

}  // namespace

ResizeTaps resize_taps(const Resampling& resampling, size_t axis, int64_t input_size, int64_t output_size) {
  using Mode = Resampling::Mode;
  ResizeTaps taps{resampling.mode == Mode::nearest ? 1 : resampling.mode == Mode::linear ? 2 : 4, {}, {}};
  taps.sources.reserve(output_size * taps.count);
  taps.weights.reserve(output_size * taps.count);
  const auto add = [&](double source, double weight) {
    taps.sources.push_back(int64_t(std::clamp(source, 0.0, double(input_size - 1))));
    taps.weights.push_back(weight);
  };
  for (int64_t position = 0; position < output_size; ++position) {
    const double at = source_coordinate(resampling, axis, double(input_size), double(output_size), double(position));
    if (resampling.mode == Mode::nearest) {
      add(nearest_source(resampling.rounding, at), 1);
      continue;
    }
    const double first = std::floor(at) - (resampling.mode == Mode::cubic ? 1 : 0);
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      const double source = first + double(tap), distance = std::abs(at - source);
      add(source, resampling.mode == Mode::linear ? 1 - distance : keys_weight(resampling.cubic_a, distance));
    }
  }
  return taps;
}

}  // namespace hone::impl
