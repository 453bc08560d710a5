#include "frontends/onnx/infer.h"

#include <algorithm>
#include <stdexcept>

#include "base/fail.h"
#include "frontends/onnx/evaluate.h"
#include "frontends/onnx/layers.h"
#include "frontends/onnx/library_shapes.h"
#include "frontends/onnx/runtime_shapes.h"
#include "frontends/onnx/sequences.h"
#include "frontends/onnx/standard_shapes.h"

namespace hone::impl::onnx_reader {
namespace {

bool is_random(const Node& node) {
  return node.op.starts_with("Random") || node.is_any({"Bernoulli", "Multinomial"}) || node.drops_elements();
}

bool is_constant(const Node& node) {
  const auto varies = [](const Value* input) { return input != nullptr && !input->constant; };
  return !node.inputs.empty() && node.inner_ops.empty() && !is_random(node) &&
         std::ranges::none_of(node.data_inputs(), varies);
}

bool passes_on_dequantized(const Node& node) {
  const auto is_dequantized = [](const Value* input) { return input != nullptr && input->dequantized; };
  return node.op.ends_with("DequantizeLinear") ||
         (!is_layer(node) && std::ranges::any_of(node.data_inputs(), is_dequantized));
}

// It prefers an input with an unbound size, as the user can fix that.
const Value* shapeless_input(const Node& node) {
  const Value* found = nullptr;
  const auto consider = [&](const Value* input) {
    if (input != nullptr && !input->shape && !input->items && (found == nullptr || input->unbound)) found = input;
  };
  for (const Value* input : node.inputs) consider(input);
  for (const auto& [name, input] : node.captured) consider(input);
  return found;
}

void infer_shapes(const Node& node) {
  if (node.op == "Constant" && !node.attributes.empty()) {
    if (auto value = node.tensor(node.attributes.begin()->first)) *node.outputs.front() = std::move(*value);
  } else if (is_layer(node)) {
    infer_layer(node);
  } else if (const ShapeRule rule = runtime_rule(node)) {
    rule(node);
  } else {
    infer_standard(node);
  }
}

}  // namespace

bool is_known(const Node& node) { return runtime_rule(node) != nullptr || library_knows(node); }

void infer(const Node& node) {
  std::string cause;
  for (Value* output : node.outputs) output->constant = is_constant(node);
  for (const auto step : {infer_shapes, follow_items, evaluate}) {
    try {
      step(node);
    } catch (const Error& error) {
      if (cause.empty()) cause = error.what();
    } catch (const std::out_of_range&) {
      if (cause.empty()) cause = "its inputs do not fit each other";
    }
  }
  if (cause.empty()) cause = "it is only known when the model runs";
  const Value* earlier = shapeless_input(node);
  for (Value* output : node.outputs) {
    output->dequantized = is_real(output->type) && passes_on_dequantized(node);
    if (output->shape || !output->doubt.empty()) continue;
    output->unbound = earlier != nullptr && earlier->unbound;
    output->doubt = earlier != nullptr ? earlier->doubt : fmt::format("no shape after {}: {}", node.label(), cause);
  }
}

}  // namespace hone::impl::onnx_reader
