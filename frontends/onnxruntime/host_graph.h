// A graph of ONNX Runtime's as plain data.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "frontends/onnx/translate/source.h"
#include "frontends/onnxruntime/host.h"

namespace hone::impl::provider {

// What the model says of a value, or what the host has inferred. A call need not keep to the names of the sizes.
struct Declaration {
  struct Axis {
    int64_t size;        // Negative if it varies.
    std::string symbol;  // It may be empty.
  };

  int element = 0;  // ONNX's code, or 0 if the value is no tensor.
  bool has_rank = false;
  std::vector<Axis> axes = {};
};

struct HostNode {
  const OrtNode* handle;
  translation::SourceNode source;  // It has attributes only if hone has the operator.
  std::vector<std::string> reads;  // The inputs that are not omitted, and what its subgraphs take from outside.
  bool is_assigned;                // Whether a provider has it already.
};

class WeightKeeper;

// The handles last only as long as the host's graph, and without a keeper so do the weights' elements.
struct HostGraph {
  explicit HostGraph(const OrtGraph* graph, WeightKeeper* keeper = nullptr);

  std::vector<HostNode> nodes;  // In running order.
  std::unordered_map<std::string, Declaration> declarations;
  std::unordered_map<std::string, translation::SourceTensor> weights;
  std::vector<std::string> outputs;
  bool is_body;  // Of a node such as If or Loop.
};

// A name is empty where an optional value is omitted.
std::vector<std::string> input_names(const OrtNode* node);
std::vector<std::string> output_names(const OrtNode* node);

// It borrows the value's elements, unless they are misaligned.
translation::SourceTensor tensor_of(const OrtValue* value);
size_t bytes_in(const translation::SourceTensor& tensor);
// The same tensor with elements of its own.
translation::SourceTensor copy_of(const translation::SourceTensor& tensor);

}  // namespace hone::impl::provider
