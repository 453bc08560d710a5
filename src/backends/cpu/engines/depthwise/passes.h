// The passes for convolutions whose groups are no wider than a vector.
#pragma once

#include <cstdint>
#include <memory>

#include "backends/cpu/engines/algorithm.h"

namespace hone::impl::cpu {

// The knobs, by their place in a Config.
enum DepthwiseKnob { kBlockGroups, kTasksEach, kStripRows, kPrefetch, kCopyWindows, kDepthwiseThreads };

// Work is cancelled between tasks, so a large problem gets more of them than its knobs ask for.
inline int64_t depthwise_tasks(const Correlation& c, const Config& config) {
  constexpr double kMostMultiplyAdds = 1e9;
  const double work = double(c.pixels()) * double(c.terms()) * double(c.groups * c.features);
  return std::max(config[kTasksEach] * config[kDepthwiseThreads], int64_t(work / kMostMultiplyAdds));
}

// The groups that share a vector; 0 if not even one fits.
int64_t groups_per_vector(const Setting& setting, const Correlation& correlation);

std::unique_ptr<Pass> make_strip_pass(const Setting& setting, const Correlation& correlation, const Config& config);
// For groups of one channel and one feature.
std::unique_ptr<Pass> make_depthwise_gradient_pass(const Setting& setting, const Correlation& forward,
                                                   const Config& config);

}  // namespace hone::impl::cpu
