#include "frontends/onnx/standard_shapes.h"

#include <onnx/onnx_pb.h>

#include <algorithm>

#include "frontends/onnx/elements.h"
#include "frontends/onnx/library_shapes.h"

namespace hone::impl::onnx_reader {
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

// Runtimes take some inputs in forms that the library refuses. This gives input `index` the form that it expects.
std::optional<Value> in_strict_form(const Node& node, size_t index) {
  const Value* input = node.find_input(index);
  if (input == nullptr || !input->shape) return std::nullopt;
  Value strict;
  strict.type = input->type;
  strict.shape = input->shape;
  if (node.op == "STFT" && index == 0 && input->shape->size() == 2)
    strict.shape->push_back(1);
  else if (node.op == "Pad" && index == 3)
    strict.type = kS64;
  else
    return std::nullopt;
  strict.numbers = input->numbers;
  return strict;
}

void infer_leniently(Node node) {
  // Runtimes have always dropped a last window that starts in the padding. The library does so from opset 22.
  if (node.is_any({"AveragePool", "LpPool", "MaxPool"})) node.opset = std::max(node.opset, 22);
  // They also take an empty list of axes to squeeze as no list.
  if (node.op == "Squeeze" && node.find_input(1) != nullptr && node.input(1).shape == Shape{0}) node.inputs.resize(1);
  std::vector<std::optional<Value>> strict(node.inputs.size());
  for (size_t i = 0; i < strict.size(); ++i) {
    strict[i] = in_strict_form(node, i);
    if (strict[i]) node.inputs[i] = &*strict[i];
  }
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
  for (int i = body.node_size(); i-- > 0;) {
    const onnx::NodeProto& node = body.node(i);
    const bool copies = node.op_type() == "Identity" && node.input_size() == 1 && node.output_size() == 1;
    if (copies && node.output(0) == source) source = node.input(0);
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
  // Without this, what is computed from the missing sizes would lose the cause for which they are missing.
  if (node.reads_only_shape()) node.shape(0);
  infer_leniently(node);
  if (node.is_any({"Resize", "Upsample"})) round_as_runtimes(node);
  if (node.op == "NonZero" && node.input(0).numbers) find_nonzero(node);
  if (node.op == "Loop") follow_loop(node);
  if (node.op == "MaxUnpool" && node.find_input(2) != nullptr)
    node.set_output(0, node.integers_or_input("output_shape", 2), node.input(0).type);
}

}  // namespace hone::impl::onnx_reader
