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

// Output pixel p is the sum of line_weights[l] * weights[p * taps + t] * lines[l][offsets[p * taps + t]].
struct ResizeRun {
  const std::byte* const* lines;
  const double* line_weights;
  int64_t line_count;
  const int64_t* offsets;
  const double* weights;
  int64_t taps;
  std::byte* to;
  int64_t to_step;
  int64_t pixels, channels;
};

struct WindowKernels {
  void (*max)(const PoolRun&);
  void (*average)(const PoolRun&);
  void (*resize)(const ResizeRun&);
};

// For a floating-point type.
const WindowKernels& window_kernels(Isa isa, Type type);

}  // namespace hone::impl::cpu
