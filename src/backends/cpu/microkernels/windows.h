// Pooling and resampling of a run of pixels, with vectors across the channels. Steps and offsets are in bytes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/machine/machine.h"
#include "graph/types.h"
#include "ops/axes.h"

namespace hone::impl::cpu {

// Output pixels whose windows have the same taps within the image. There may be none.
struct PoolRun {
  const std::byte* from;  // The first tap of the first window.
  std::byte* to;
  int64_t from_step, to_step;
  int64_t pixels, channels;
  Spatial taps, tap_steps;
  double factor;  // Of an average.
};

// Pixel p of a resampled line is the sum of weights[p * taps + t] * from[offsets[p * taps + t]], in f32 or f64. Where
// the channels are fewer than the lanes, a pixel is written as a whole vector.
struct ResampleRun {
  const std::byte* from;
  std::byte* to;
  int64_t to_step;
  const int64_t* offsets;
  const double* weights;
  int64_t taps;  // 1, 2 or 4.
  int64_t pixels, channels;
};

// A weighted sum of resampled lines, which have no gaps. Up to a vector beyond their ends is read.
struct BlendRun {
  static constexpr size_t kMostLines = 16;  // Those of a cubic resampling of a volume.

  const std::byte* const* lines;
  const double* weights;
  int64_t count;
  std::byte* to;
  int64_t to_step;
  int64_t pixels, channels;
};

struct WindowKernels {
  void (*max)(const PoolRun&);
  void (*average)(const PoolRun&);
  void (*resample)(const ResampleRun&);
  void (*blend)(const BlendRun&);
};

// For a floating-point type. The types of 8 bits have only `max`.
const WindowKernels& window_kernels(Isa isa, Type type);

}  // namespace hone::impl::cpu
