#include "standard_shapes.h"

#include <onnx/onnx_pb.h>

#include <algorithm>

#include "elements.h"
#include "library_shapes.h"

namespace hone::impl::cli::network {
namespace {

// Runtimes multiply in single precision, where 10 · 0.7 is 7. The library multiplies in double, and gets 6.
void round_as_runtimes(const Node& node) {
  const std::optional<Value> attribute = node.tensor("scales");
  const Value* scales = attribute ? &*attribute : node.find_input(node.op == "Resize" && node.opset > 10 ? 2 : 1);
  if (scales == nullptr || !scales->numbers || !node.outputs.front()->shape) return;
  const Shape axes = node.integers("axes");
  Shape shape = *node.outputs.front()->shape;
  for (size_t i = 0; i < scales->numbers->size(); ++i) {
    const size_t axis = axes.empty() ? i : axis_of(axes.at(i), shape.size());
    shape.at(axis) = whole(float(node.shape(0).at(axis)) * float((*scales->numbers)[i]));
  }
  node.set_output(0, shape, node.input(0).type);
}

// The axes may have 32 bits, but the library reads them only in 64.
void pad_axes(Node node) {
  Value axes = node.input(3);
  axes.type = kS64;
  node.inputs[3] = &axes;
  infer_with_library(node);
}

void find_nonzero(const Node& node) {
  std::vector<Shape> places;
  tabulate(node.shape(0), [&](const Shape& index) {
    if (element_of(node, 0, index) != 0) places.push_back(index);
    return 0;
  });
  node.set_output(0, {std::ssize(node.shape(0)), std::ssize(places)}, kS64);
  Value& output = *node.outputs.front();
  output.numbers = tabulate(*output.shape, [&](const Shape& index) { return double(places[index[1]][index[0]]); });
}

// Whether the loop's condition starts true, and its body passes that on or states it again.
bool never_breaks(const Node& loop, const onnx::GraphProto& body) {
  std::string source = body.output(0).name();
  for (auto node = body.node().rbegin(); node != body.node().rend(); ++node) {
    const bool copies = node->op_type() == "Identity" && node->input_size() == 1 && node->output_size() == 1;
    if (copies && node->output(0) == source) source = node->input(0);
  }
  const bool stays =
      source == body.input(1).name() || (loop.captured.contains(source) && loop.captured.at(source)->uniform() == 1);
  return stays && (loop.find_input(1) == nullptr || loop.input(1).uniform() == 1);
}

// If one round leaves the shapes of the carried tensors as they were, so does every round.
void follow_loop(const Node& loop) {
  const onnx::GraphProto& body = loop.attributes.at("body")->g();
  std::vector<Value> inputs{constant_of(kS64, {}, {}), constant_of(kBool, {}, {})};
  for (size_t i = 2; i < loop.inputs.size(); ++i) inputs.push_back(loop.input(i));
  const std::vector<Value> results = infer_subgraph(loop, body, inputs);
  const size_t carried = inputs.size() - 2;
  for (size_t i = 0; i < carried; ++i) {
    if (results.at(i + 1).shape != loop.shape(i + 2)) return;
  }
  for (size_t i = 0; i + 1 < results.size(); ++i) {
    std::optional<Shape> shape = results[i + 1].shape;
    if (shape && i >= carried) {
      if (loop.find_input(0) == nullptr || !never_breaks(loop, body)) return;
      shape->insert(shape->begin(), std::max<int64_t>(whole(loop.numbers(0).at(0)), 0));
    }
    if (shape) loop.set_output(i, *shape, results[i + 1].type);
  }
}

}  // namespace

void infer_standard(const Node& node) {
  // Runtimes have always dropped a last window that starts in the padding. The library does so from opset 22.
  if (node.is_any({"AveragePool", "LpPool", "MaxPool"}))
    return infer_with_library(node.as_standard(node.op, node.inputs));
  if (node.op == "Pad" && node.find_input(3) != nullptr) return pad_axes(node);
  // Without this, what is computed from the missing sizes would lose the cause for which they are missing.
  if (node.reads_only_shape()) node.shape(0);
  infer_with_library(node);
  if (node.is_any({"Resize", "Upsample"})) round_as_runtimes(node);
  if (node.op == "NonZero" && node.input(0).numbers) find_nonzero(node);
  if (node.op == "Loop") follow_loop(node);
  if (node.op == "MaxUnpool" && node.find_input(2) != nullptr)
    node.set_output(0, node.integers_or_input("output_shape", 2), node.input(0).type);
}

}  // namespace hone::impl::cli::network
