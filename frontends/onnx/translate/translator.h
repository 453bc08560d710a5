// From ONNX's nodes to a Graph, one node at a time. It needs neither protobuf nor ONNX.
//
// Computations on shapes are carried out on symbolic sizes, and leave no node behind. Nothing else is simplified:
// fusing and folding are the partitioner's work.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "frontends/onnx/translate/source.h"
#include "ops/graph/graph.h"

namespace hone::impl::translation {

class Draft;

// A graph, and the source of the elements of each of its constants.
struct Translation {
  struct Constant {
    int64_t uid;
    std::function<Elements()> load;
  };

  Graph graph;
  std::vector<Constant> constants = {};
};

// Whether some nodes of this operator and version can be translated.
bool has_operator(const SourceNode& node);

// The name with `_` in place of the characters that a graph's text cannot hold.
std::string tensor_name(std::string name);

// ONNX Runtime computes in f32 where a model says f16, so that only an explicit Cast rounds or overflows.
enum class Halves { kept, widened };

// Values go by their names in the model. A name that is given again means the newer value from then on.
class Translator {
 public:
  explicit Translator(Halves halves = Halves::kept);
  ~Translator();

  // The graph has the sizes in the order in which they were added. In a name, all but letters and digits become `_`.
  Size add_size(NamedSize size);
  // `peek` is called if a node needs the input's elements to know a shape. The graph then holds only for those.
  void add_input(const std::string& name, TensorType type, std::function<Elements()> peek = {});
  // A small tensor whose elements follow from the sizes. The graph computes it, and has no port for it.
  void add_integers(const std::string& name, TensorType type, const Shape& elements);
  // A fault in the tensor is that of the first node that reads it.
  void add_initializer(const std::string& name, SourceTensor tensor);
  // Throws an Error that says why the node cannot be translated. Its outputs then stay unknown, and all else is as
  // before, so the caller may go on with other nodes, or add those outputs as inputs.
  void add_node(const SourceNode& source);

  // Calls `body`, which adds the nodes of a branch, and then forgets their names. The `results` among them, as far as
  // they exist, live on as the `outputs`.
  void add_branch(const std::function<void()>& body, const std::vector<std::string>& results,
                  const std::vector<std::string>& outputs);

  bool has(const std::string& name) const;
  TensorType type_of(const std::string& name);
  // The elements of a small tensor of integers, if they follow from the sizes.
  std::optional<Shape> integers_of(const std::string& name);
  // The value of a condition, if it is the same for all inputs and sizes.
  std::optional<bool> truth_of(const std::string& name);

  // The graph has a port for every input and then for every output, in their order, with uids from 1. Those of the
  // constants follow. It holds only the nodes and constants that these outputs need.
  Translation finish(const std::vector<std::string>& outputs);

 private:
  const std::vector<TensorId>& tensors_of(const std::string& name);
  TensorId tensor_of(const std::string& name);
  TensorId operand_of(const std::string& name);

  // A sequence has any number of tensors.
  struct Named {
    std::vector<TensorId> tensors = {};
    bool is_sequence = false;
    std::optional<SourceTensor> unread = {};  // An initialiser that no node has read yet.
  };

  const Halves halves_;
  std::unique_ptr<Draft> draft_;
  std::unordered_map<TensorId, TensorId> widened_;
  std::unordered_map<std::string, Named> values_;
};

}  // namespace hone::impl::translation
