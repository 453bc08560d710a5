// The shapes of ONNX's standard operators. They are the library's, but for the few that it leaves open although the
// model's constants decide them, or in which it differs from what runtimes compute.
#pragma once

#include "frontends/onnx/graph.h"

namespace hone::impl::onnx_reader {

// The contract is infer_with_library()'s.
void infer_standard(const Node& node);

}  // namespace hone::impl::onnx_reader
