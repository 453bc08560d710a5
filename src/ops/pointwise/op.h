// The operations of a graph that compute each element from those at the same place. Their inputs broadcast as in NumPy.
#pragma once

#include <variant>

#include "graph/function_table.h"
#include "graph/pointwise.h"
#include "graph/types.h"

namespace hone::impl {

// Its inputs are a boolean condition, the value where that holds, and the value where it does not.
// The two values have one type, which may be any.
struct Select {};

// As in C: a real number is cut toward zero, an integer wraps round, and a boolean says whether the value is not 0.
// A real number beyond an integer type saturates, and NaN becomes 0 there.
struct Cast {
  Type to;
};

struct PointwiseOp {
  // A Pointwise is an activation of a floating-point input.
  std::variant<Function, Pointwise, Select, Cast> function;
};

}  // namespace hone::impl
