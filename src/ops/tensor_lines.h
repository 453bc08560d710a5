// Walks a tensor by its logical indices, whatever its layout. A line is all the channels of one pixel, tap or row.
#pragma once

#include <cstdint>
#include <functional>

#include "ops/parallel_for.h"
#include "ops/point.h"

namespace hone::impl {

// Visits each line once, on the host's threads. Four-bit tensors take one thread, as two lines can share a byte.
void for_each_line(const Tensor& tensor, const ParallelFor& parallel_for,
                   const std::function<void(const Point&)>& visit);

}  // namespace hone::impl
