// The layers of ONNX models as inputs of the command line.
#pragma once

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
std::vector<Item> layer_items(onnx_reader::ModelLayers model, const std::string& source, std::vector<ModelFile>& files);

}  // namespace hone::impl::cli
