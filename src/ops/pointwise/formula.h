// The rows of graph/function_table.h, as the reference computes them. Engines must not call these.
#pragma once

#include <cstdint>

#include "graph/function_table.h"

namespace hone::impl {

// By the C library's functions in double precision.
double real_formula(Function function, double x, double y);
// The low 64 bits of the result. The function takes integers or booleans.
uint64_t integer_formula(Function function, int64_t x, int64_t y);

}  // namespace hone::impl
