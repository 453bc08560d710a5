// Hands the inputs, weights and nodes of a model's file to the translation. model.h has the contracts.
//
// A symbolic size with a range becomes a named size of the graph, and one with a single value becomes that number.
#pragma once

#include "frontends/onnx/model.h"
#include "frontends/onnx/weights.h"

namespace hone::impl::onnx_reader {

std::vector<std::string> port_names(const onnx::GraphProto& graph, Role role);
std::set<std::string> input_symbols(const onnx::GraphProto& graph);
translation::Translation translate_model(const std::shared_ptr<const ModelContents>& contents,
                                         const SymbolicSizes& sizes, const InputShapes& shapes,
                                         translation::Halves halves);

}  // namespace hone::impl::onnx_reader
