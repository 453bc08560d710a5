// Putting the bodies of a model's functions in place of their calls, with the ONNX library's inliner.
#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <string_view>

namespace hone::impl::onnx_reader {

// The inliner renames nodes, and knows only one opset. So each body comes to lie between two marks, which are nodes of
// this domain. The first has the attributes `opset` and `call`, which is the name of the node that it replaces.
constexpr std::string_view kMarkDomain = "hone.function", kEnterMark = "Enter", kLeaveMark = "Leave";

// Throws before it starts if the functions call themselves, or would make the model too large.
void inline_functions(onnx::ModelProto& model);

// The node's name in the file, or else that of its output.
std::string given_name(const onnx::NodeProto& node);

bool is_standard(const std::string& domain);
// The version of the standard operators, or 0 if there is none.
int opset_of(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);

}  // namespace hone::impl::onnx_reader
