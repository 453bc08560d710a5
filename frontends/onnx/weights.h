// The elements of a model's tensors, wherever they lie: in memory, in the model's file, or in an external one.
//
// An external file must lie in or below the model's folder, also when links are followed. Nothing is read until a
// tensor's `load` is called, so a plan can pack the weights one at a time.
#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <memory>
#include <string>

#include "base/files.h"
#include "frontends/onnx/translate/source.h"

namespace hone::impl::onnx_reader {

// A model without its large weights, and what it takes to load them.
struct ModelContents {
  onnx::ModelProto proto;
  std::filesystem::path folder;       // Of its external files. Empty if it has none, as it came through a pipe.
  std::filesystem::path real_folder;  // That of the file which its path leads to.
  File file{nullptr, std::fclose};    // Null if it cannot be read again.
  int64_t start = 0;                  // Of the model in that file.
};

// Reads the model and inlines its functions.
std::shared_ptr<const ModelContents> read_contents(FILE* file, const std::string& path, bool keep_weights);

// The tensor is part of the contents, which the result keeps alive.
translation::SourceTensor source_tensor(const std::shared_ptr<const ModelContents>& contents,
                                        const onnx::TensorProto& tensor, const std::string& name);

}  // namespace hone::impl::onnx_reader
