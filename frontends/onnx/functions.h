// Putting the bodies of a model's functions in place of their calls, with the ONNX library's inliner.
#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <string_view>
#include <vector>

namespace hone::impl::onnx_reader {

// The inliner renames nodes, and knows only one opset. So each function's body is put between two marks, which are
// nodes of this domain, and from which a CallStack restores the names and the opset.
constexpr std::string_view kMarkDomain = "hone.function";

// Throws before it starts if the functions call themselves, or would make the model too large.
void inline_functions(onnx::ModelProto& model);

// Follows the calls that were inlined, while the nodes of a model are visited in their order.
class CallStack {
 public:
  explicit CallStack(const onnx::ModelProto& model);

  // Returns whether the node only marks the start or the end of a call.
  bool follow(const onnx::NodeProto& node);
  // The node's name in the file, or else that of its output, after those of the calls that it lies in.
  std::string name_of(const onnx::NodeProto& node) const;
  // The version of the standard operators.
  int opset() const { return frames_.back().opset; }

 private:
  struct Frame {
    std::string prefix;
    int opset;
  };
  std::vector<Frame> frames_;
};

bool is_standard(const std::string& domain);
// Outside the standard set, the operator has its domain in front.
std::string qualified_op(const onnx::NodeProto& node);

}  // namespace hone::impl::onnx_reader
