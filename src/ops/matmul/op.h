// A matrix product in a graph.
#pragma once

namespace hone::impl {

// As NumPy's matmul, on one floating-point type: leading axes broadcast, and either operand may be a vector.
struct MatmulOp {};

}  // namespace hone::impl
