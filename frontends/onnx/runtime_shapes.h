// The shapes of the operators that ONNX Runtime's optimiser and quantiser put between layers, which ONNX does not
// define.
#pragma once

#include "frontends/onnx/graph.h"

namespace hone::impl::onnx_reader {

using ShapeRule = void (*)(const Node&);

// Null if there is none. A rule has the contract of infer_with_library().
ShapeRule runtime_rule(const Node& node);

}  // namespace hone::impl::onnx_reader
