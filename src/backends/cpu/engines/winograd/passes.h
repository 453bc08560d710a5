// The Winograd passes. All multiply, for each point of the transform, one matrix by another.
//
// `winograd` serves all three directions, and a stride of 2 by its phases. A tile that is not finite is summed directly
// (direct_sums.h), so a constant filter is also kept as it was given. `winograd_lean` keeps only the plain taps, which
// suits small images and saves memory. `integer_winograd` works in 16-bit integers. Its sums wrap round and come out as
// a multiple of the true ones, which is then divided exactly, so a tile is offered only if no data can overflow it
// (limits.h). It gains mostly on processors without VNNI.
#pragma once

#include <cstdint>
#include <memory>

#include "backends/cpu/engines/winograd/blocking.h"
#include "backends/cpu/engines/winograd/tiling.h"

namespace hone::impl::cpu {

// Outputs from transformed inputs and filters: tiles by channels, times channels by features.
std::unique_ptr<Pass> make_winograd_pass(const Setting& setting, const Correlation& correlation,
                                         const AxisTransforms& transforms, const WinogradBlocking& blocking);

// The same in f32, from a filter that is transformed as it is used, `kc` channels at a time.
std::unique_ptr<Pass> make_lean_winograd_pass(const Setting& setting, const Correlation& correlation,
                                              const AxisTransforms& transforms, const WinogradBlocking& blocking,
                                              int64_t kc);

// A filter's gradient from transformed inputs and gradients: features by tiles, times tiles by channels.
std::unique_ptr<Pass> make_winograd_gradient_pass(const Setting& setting, const Correlation& forward,
                                                  const AxisTransforms& transforms, int64_t width,
                                                  int64_t tiles_at_once, int64_t threads);

}  // namespace hone::impl::cpu
