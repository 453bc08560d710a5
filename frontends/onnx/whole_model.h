// Hands the inputs, weights and nodes of a model's file to the translation. model.h has the contracts.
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
