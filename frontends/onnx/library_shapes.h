// The ONNX library's shape inference, one node at a time, so that it sees the constants that hone has computed.
#pragma once

#include "frontends/onnx/graph.h"

namespace hone::impl::onnx_reader {

bool library_knows(const Node& node);
// Gives the outputs their types and shapes. Throws, or leaves an output without a shape, where it cannot tell.
void infer_with_library(const Node& node);

// The outputs of one of the node's subgraphs, for these inputs.
std::vector<Value> infer_subgraph(const Node& node, const onnx::GraphProto& graph, const std::vector<Value>& inputs);

// Makes `value` a tensor of this type if all its sizes are known, and otherwise keeps the type as what is known.
void adopt_type(const onnx::TypeProto& type, Value& value);

}  // namespace hone::impl::onnx_reader
