// Running the small computations with which a model works out sizes, such as the target of a Reshape.
#pragma once

#include "frontends/onnx/graph.h"

namespace hone::impl::onnx_reader {

// Gives the outputs their numbers, if they are small and follow from shapes and constants. Expects their shapes.
void evaluate(const Node& node);

}  // namespace hone::impl::onnx_reader
