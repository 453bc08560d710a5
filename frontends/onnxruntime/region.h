// Nodes that hone runs as one graph, and their translation.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "frontends/onnx/translate/translator.h"
#include "frontends/onnxruntime/host_graph.h"
#include "frontends/onnxruntime/signature.h"

namespace hone::impl::provider {

// An input that is pinned has no port in the graph, which holds only for the elements that the input had or would have.
// The other inputs have the uids from 1, and the outputs follow.
struct RegionGraph {
  translation::Translation translation;
  std::vector<bool> pinned;  // For each input.
};

struct Region {
  // `members` are indices into the graph's nodes, in rising order.
  Region(const HostGraph& graph, std::span<const size_t> members, std::vector<std::string> results);

  // For all the sizes of the signature. It pins the inputs whose integers that states.
  RegionGraph translated(const Signature& signature) const;
  // For exactly these inputs. Beside those that are pinned already, it pins those that decide a shape.
  RegionGraph translated(std::span<const translation::SourceTensor> tensors, std::vector<bool> pinned) const;

  std::vector<translation::SourceNode> nodes;
  std::map<std::string, translation::SourceTensor> weights;
  std::vector<std::string> inputs, outputs;
  std::vector<int> output_elements;  // The types that the host expects, as ONNX's codes.
};

// "Conv 'stem' and 12 more", for messages.
std::string label_of(const translation::SourceNode& first, size_t count = 1);

}  // namespace hone::impl::provider
