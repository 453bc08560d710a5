// All that can be told of a node's outputs without running the model.
#pragma once

#include "frontends/onnx/graph.h"

namespace hone::impl::onnx_reader {

// Whether hone or the ONNX library has heard of an operator that is no layer.
bool is_known(const Node& node);

// Gives each output its type, its shape or the cause for lacking one, and its numbers if it is a small constant.
void infer(const Node& node);

}  // namespace hone::impl::onnx_reader
