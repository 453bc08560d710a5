// Numbers and pointwise functions as expressions that compile as OpenCL C, on vectors too, and as CUDA.
// Their type is the kernel's `Real`, which is double if `doubles` is set, and otherwise float.
#pragma once

#include <string>

#include "graph/function_table.h"
#include "graph/pointwise.h"
#include "graph/types.h"

namespace hone::impl::gpu {

std::string real_literal(double value, bool doubles);
// The argument may be evaluated several times.
std::string pointwise_source(const Pointwise& function, const std::string& argument, bool doubles);

// These are for scalars of any type that graphs have. For an integer type, `Real` is int, or long for s64.

// The operands may be evaluated several times. A function of one operand ignores `y`.
std::string function_source(Function function, Type operands, const std::string& x, const std::string& y);
// Those of a floating-point type are infinite.
std::string lowest_source(Type type);
std::string highest_source(Type type);

}  // namespace hone::impl::gpu
