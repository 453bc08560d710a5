// Reading a model without its weights, so that memory does not grow with them.
#pragma once

#include <onnx/onnx_pb.h>

#include <cstdio>

namespace hone::impl::onnx_reader {

// Only small tensors and vectors keep their elements. The file may be a pipe, and of any size.
// Throws, naming the byte, if it is cut short or damaged.
onnx::ModelProto read_model_file(FILE* file);

}  // namespace hone::impl::onnx_reader
