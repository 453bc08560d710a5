// ONNX's activations as hone's pointwise functions.
#pragma once

#include <optional>
#include <string>

#include "frontends/onnx/graph.h"
#include "graph/pointwise.h"

namespace hone::impl::onnx_reader {

// The function that a node applies to its first input. Nothing if it is no activation, or one that hone lacks.
std::optional<Pointwise> activation_of(const Node& node);
// The activation inside one of ONNX Runtime's fused layers, which calls it `name`.
std::optional<Pointwise> fused_activation_of(const Node& layer, const std::string& name);

}  // namespace hone::impl::onnx_reader
