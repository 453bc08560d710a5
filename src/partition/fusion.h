// Which nodes of a graph run as one step. A node joins the next only if nothing else reads its result, so no work is
// ever repeated. Each convolution, product and norm gets the longest epilogue that it can hold:
//
// - A convolution or a product takes factors and summands for each channel, a batch norm, a residual, and up to four
//   activations. The residual must come after the factors, and the activations last. Reshapes and transpositions may
//   lie between them. A product whose depth may be 0 while its result is not empty takes nothing.
// - A layer or group norm takes its scale, its bias and an activation.
//
// The remaining pointwise operations, casts and batch norms are joined into maps, each of which is one pass over
// memory. No fusion repeats any work, so none needs to be raced against its parts.
#pragma once

#include <optional>
#include <vector>

#include "partition/dataflow.h"
#include "partition/partition.h"
#include "partition/view.h"

namespace hone::impl {

// What a node that follows a convolution, a product or a norm does to the value that it is handed. To rearrange
// it is to reshape or transpose it, which only changes the view through which later stages see it.
struct EpilogueStage {
  enum class Kind {
    multiply,
    divide,
    add,
    subtract,
    batch_norm,
    add_residual,
    activate,
    rearrange,
    to_real,
    quantize,
    dequantize,
    add_quantized
  };
  Kind kind;
  const GraphNode* node;
  TensorId operand = 0;  // The other input of a binary function. For `add_quantized`, a `dequantize` gives it.
};

struct Fusion {
  // In running order. Only the output of the last is needed outside.
  std::vector<const GraphNode*> nodes;
  // If the first node has an epilogue, there is a stage for each of the others. Otherwise they are all pointwise.
  std::vector<EpilogueStage> epilogue = {};
  // Whether it is a cast of bytes that takes no step, as its only reader converts them itself.
  bool is_left_to_reader = false;
};

// Every live node is in one fusion. They are in the order of their last nodes, in which they can run.
std::vector<Fusion> find_fusions(const Dataflow& flow, const PartitionRules& rules);

// The view of a stage's result, given that of the value which it is handed. Nothing if no strides can say it.
std::optional<View> view_after(const Graph& graph, const EpilogueStage& stage, const View& before);
// The other way round.
std::optional<View> view_before(const Graph& graph, const EpilogueStage& stage, const View& after);

// Whether a tensor of matrices has only one, which a whole batch then shares.
inline bool is_one_matrix(const Shape& shape) { return product(std::span(shape).first(shape.size() - 2)) == 1; }

// Whether the depth of a product of matrices can be 0.
bool may_lack_terms(const Graph& graph, const GraphNode& product);

// Whether it computes each element from those at the same place, so that a map can hold it.
bool is_elementwise(const GraphNode& node);

}  // namespace hone::impl
