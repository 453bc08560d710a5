// The convolutions and matrix products of an ONNX model.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "frontends/onnx/summary.h"
#include "tools/formats/inputs.h"

namespace hone::impl::cli {

// An item for each layer. `source` names the file in messages. What was left out, and why, goes to standard error
// and into `summary`.
std::vector<Item> read_onnx_model(FILE* file, const std::string& source, const Bindings& bindings,
                                  ModelSummary& summary);

}  // namespace hone::impl::cli
