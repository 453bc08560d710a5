// Numbers and pointwise functions as expressions that compile as OpenCL C, on vectors too, and as CUDA.
// Their type is the kernel's `Real`, which is double if `doubles` is set, and otherwise float.
#pragma once

#include <string>

#include "graph/pointwise.h"

namespace hone::impl::gpu {

std::string real_literal(double value, bool doubles);
// The argument may be evaluated several times.
std::string pointwise_source(const Pointwise& function, const std::string& argument, bool doubles);

}  // namespace hone::impl::gpu
