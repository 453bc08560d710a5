// From a model to its graph.
#pragma once

#include <onnx/onnx_pb.h>

#include <memory>
#include <set>

#include "frontends/onnx/graph.h"
#include "tools/formats/inputs.h"

namespace hone::impl::cli::network {

struct FlatModel {
  Graph graph;
  // A size without a name goes by its tensor and axis, as in image:0.
  std::set<std::string> symbols;        // All sizes that can be bound.
  std::vector<std::string> unbound;     // Those of the inputs that are not, in order.
  std::shared_ptr<const void> storage;  // What the nodes' attributes point into.
};

// "--dim batch=N", fit for a shell.
std::string dim_flag(const std::string& symbol);

// Puts the body of each function in place of its call, and of each If the branch that is known to run. Works out
// shapes and small constants on the way; where that fails, the shape that the model declares stands in.
FlatModel flatten(onnx::ModelProto model, const Bindings& bindings);

}  // namespace hone::impl::cli::network
