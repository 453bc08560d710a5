// ONNX models as inputs of the command line.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "frontends/onnx/model.h"
#include "tools/formats/lists/item.h"

namespace hone::impl::cli {

struct ModelFile {
  std::string source;
  onnx_reader::ModelSummary summary;
};

// An item for each layer. It adds the model to `files`, and says on standard error what was left out and why.
std::vector<Item> read_model_items(FILE* file, const std::string& source, const onnx_reader::SymbolicSizes& sizes,
                                   std::vector<ModelFile>& files);

}  // namespace hone::impl::cli
