// An ONNX model, as its convolutions and matrix products or as one graph. Callers need neither protobuf nor ONNX.
//
// As one graph, a model goes through whole_model.h to translate/, which the provider for ONNX Runtime shares. Every
// shape must then follow from the sizes of the inputs, and an If needs a condition that is known beforehand.
//
// As layers, a model needs only its shapes, so it may hold operators that hone cannot run:
// 1. flatten.h makes one list of nodes, and infers each node's shapes and small constants (infer.h).
// 2. layers.h turns each convolution or product into a problem, and fusion.h folds the nodes after it into that.
// 3. layer_ranges.h repeats both at the lower ends of the ranges, and account.h counts what was left out.
//
// A layer is named after its node, or else after its output. A layer that no problem can express is left out with a
// warning, while one that contradicts itself is an error that names the node.
//
// This folder links protobuf and libonnx, and so is part of the command line and not of libhone.so.
#pragma once

#include <cstdio>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "frontends/onnx/summary.h"
#include "frontends/onnx/terms.h"
#include "frontends/onnx/translate/translator.h"
#include "ops/problem.h"
#include "ops/ranges.h"

namespace hone::impl::onnx_reader {

// A single size has equal ends.
struct SizeRange {
  int64_t least, most;

  bool operator==(const SizeRange&) const = default;
};
// The values of a model's symbolic sizes, by name.
using SymbolicSizes = std::map<std::string, SizeRange>;
// The shapes of arrays that are meant for a model's inputs, by the names of their ports.
using InputShapes = std::map<std::string, std::vector<int64_t>>;

// The warning for a --dim whose name is not among the `symbols`.
inline std::string unknown_size_text(const std::string& source, const std::string& symbol, const SizeRange& range,
                                     const std::set<std::string>& symbols) {
  const std::vector<std::string_view> names(symbols.begin(), symbols.end());
  return source + ": --dim " + printable(symbol) + '=' + size_text(range.least, range.most) +
         ": the model has no such symbolic size; " +
         (names.empty() ? "all its sizes are fixed" : printable(suggestion(symbol, names), 400));
}

struct ModelLayer {
  std::string node;  // Its operator and its name, for messages.
  Problem problem;
  LayerTerms terms;
};

struct ModelLayers {
  std::vector<ModelLayer> layers;  // In the order of the nodes.
  ModelSummary summary;
};

// Errors and warnings name the file.
class Model {
 public:
  virtual ~Model() = default;

  // Each layer has the ranges that follow from those of `sizes`.
  virtual ModelLayers layers(const SymbolicSizes& sizes) const = 0;

  // The names that the graph's ports have, without those of its constants.
  virtual std::vector<std::string> ports(Role role) const = 0;
  // The symbolic sizes of the inputs. One without a name goes by its input and axis, as in image:0.
  virtual std::set<std::string> symbols() const = 0;
  // The `shapes` bind what `sizes` leaves open. One error names every operator that cannot be translated.
  virtual translation::Translation graph(const SymbolicSizes& sizes, const InputShapes& shapes,
                                         translation::Halves halves) const = 0;
};

// Large weights stay in the file until a graph's constant is loaded. Those that come through a pipe are lost, unless
// `keep_weights` has them copied to a temporary file.
std::shared_ptr<const Model> open_model(FILE* file, const std::string& path, bool keep_weights);

}  // namespace hone::impl::onnx_reader
