// A device's host threads, in the form in which the operations take them.
#pragma once

#include "engine/device.h"
#include "ops/parallel_for.h"

namespace hone::impl {

inline ParallelFor host_threads_of(const Device& device) {
  return [&device](int64_t count, const auto& task) { device.host_parallel(count, task); };
}

}  // namespace hone::impl
