// From a model to its graph.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "frontends/onnx/graph.h"

namespace hone::impl::onnx_reader {

// One value for each symbolic size, by name.
using Bindings = std::map<std::string, int64_t>;

struct FlatModel {
  Graph graph;
  // A size without a name goes by its tensor and axis, as in image:0.
  std::set<std::string> symbols;     // All sizes that can be bound.
  std::vector<std::string> unbound;  // Those of the inputs that are not, in order.
  std::vector<std::string> warnings;
};

// The name by which a size of an input is bound. It is empty if the size is fixed.
std::string symbol_of(const onnx::TensorShapeProto::Dimension& size, const std::string& tensor, size_t axis);
// "--dim batch=N", fit for a shell.
std::string dim_flag(const std::string& symbol);

// Replaces each If by the branch that is known to run, and works out shapes and small constants. Where that fails, it
// takes the shape that the model declares. The model's functions must be inlined, and it must outlive the result.
FlatModel flatten(const onnx::ModelProto& model, const Bindings& bindings);

}  // namespace hone::impl::onnx_reader
