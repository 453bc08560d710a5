// The convolutions and matrix products of an ONNX model. Callers need neither protobuf nor ONNX.
#pragma once

#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "frontends/onnx/summary.h"
#include "frontends/onnx/terms.h"
#include "ops/problem.h"

namespace hone::impl::onnx_reader {

// A single size has equal ends.
struct SizeRange {
  int64_t least, most;

  bool operator==(const SizeRange&) const = default;
};
// The values of a model's symbolic sizes, by name.
using SymbolicSizes = std::map<std::string, SizeRange>;

struct ModelLayer {
  std::string node;  // Its operator and its name, for messages.
  Problem problem;
  LayerTerms terms;
};

struct Model {
  std::vector<ModelLayer> layers;  // In the order of the nodes.
  ModelSummary summary;
};

// `source` names the file in errors and warnings. Each layer has the ranges that follow from those of `sizes`.
Model read_model(FILE* file, const std::string& source, const SymbolicSizes& sizes);

}  // namespace hone::impl::onnx_reader
