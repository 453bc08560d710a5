// Reading a model without its weights, so that memory does not grow with them.
#pragma once

#include <onnx/onnx_pb.h>

#include <cstdio>
#include <string_view>

namespace hone::impl::onnx_reader {

// A tensor whose elements were skipped has these entries in its external_data. They give the place and the length of
// its raw data, counted from the start of the model, or those of its whole message if that lists the elements.
constexpr std::string_view kRawPlaceKey = "hone.raw", kMessagePlaceKey = "hone.message", kLengthKey = "hone.length";

// Only small tensors and vectors keep their elements. The file may be a pipe, and of any size.
// Throws, naming the byte, if it is cut short or damaged.
onnx::ModelProto read_model_file(FILE* file);

}  // namespace hone::impl::onnx_reader
