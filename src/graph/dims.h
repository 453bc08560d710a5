// What can be said of a tensor's dimensions, however many there are.
#pragma once

#include <span>
#include <vector>

#include "graph/tensor.h"

namespace hone::impl {

// These are as Tensor::span() and Tensor::runs().
int64_t span_of(std::span<const Dim> dims);
std::vector<Dim> runs_of(std::span<const Dim> dims);

}  // namespace hone::impl
