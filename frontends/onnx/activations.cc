#include "frontends/onnx/activations.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace hone::impl::onnx_reader {
namespace {

// Attributes are floats. Unless the tensors are doubles, 0.1F is read as 0.1, which rounds back to it and prints well.
double shortest_decimal(double number, const Node& node) {
  if (node.input(0).type == kF64 || float(number) != number) return number;
  if (float(number) == 1.0F / 6) return 1.0 / 6;
  return shortened(number);
}

std::optional<Pointwise> named_activation(const Node& node, const std::string& name, Numbers parameters) {
  if (name == "Relu") return Activation::relu;
  if (name == "Sigmoid") return Activation::sigmoid;
  if (name == "Tanh") return Activation::tanh;
  if (name == "HardSwish") return Activation::hard_swish;
  if (name == "FastGelu") return Activation::gelu_tanh;
  for (double& parameter : parameters) {
    if (std::abs(parameter) < FLT_MAX) parameter = shortest_decimal(parameter, node);
  }
  // Only the largest number of a type stands for no bound.
  const auto is_wide = [](double bound) { return std::abs(bound) > FLT_MAX && std::abs(bound) < DBL_MAX; };
  if (name == "Clip" && std::ranges::any_of(parameters, is_wide)) return Pointwise::with(Activation::clip, parameters);
  if (name == "Clip" && parameters.size() == 2) return Pointwise::clamp_to(parameters[0], parameters[1]);
  if (name == "LeakyRelu") return Pointwise::with(Activation::leaky_relu, parameters);
  if (name == "HardSigmoid") return Pointwise::with(Activation::hard_sigmoid, parameters);
  return std::nullopt;
}

// With ONNX's defaults. A bound that is not a constant is NaN, which no function accepts.
Numbers activation_parameters(const Node& node) {
  if (node.op == "LeakyRelu") return {node.real("alpha", 0.01F)};
  if (node.op == "HardSigmoid") return {node.real("alpha", 0.2F), node.real("beta", 0.5)};
  if (node.op != "Clip") return {};
  const auto bound = [&](size_t index, const std::string& key, double otherwise) {
    return node.find_input(index) != nullptr ? node.input(index).uniform().value_or(NAN) : node.real(key, otherwise);
  };
  return {bound(1, "min", -HUGE_VAL), bound(2, "max", HUGE_VAL)};
}

}  // namespace

std::optional<Pointwise> activation_of(const Node& node) {
  if (node.op == "Swish" && node.real("alpha", 1) == 1) return Activation::silu;
  if (node.op == "com.microsoft.QuickGelu" && node.real("alpha", 1.702) == 1) return Activation::silu;
  if (node.op == "com.microsoft.FastGelu" && node.find_input(1) == nullptr) return Activation::gelu_tanh;
  if (node.is_any({"Gelu", "com.microsoft.Gelu"})) {
    const std::string form = node.text("approximate", "none");
    if (form == "none") return Activation::gelu;
    if (form == "tanh") return Activation::gelu_tanh;
  }
  return named_activation(node, node.op, activation_parameters(node));
}

// Convolutions list the parameters in one attribute, and products have an attribute for each.
std::optional<Pointwise> fused_activation_of(const Node& layer, const std::string& name) {
  Numbers parameters = layer.tensor("activation_params").value_or(Value()).numbers.value_or(Numbers());
  for (const char* key : {"activation_alpha", "activation_beta"}) {
    if (layer.attributes.contains(key)) parameters.push_back(layer.real(key, 0));
  }
  return named_activation(layer, name, parameters);
}

}  // namespace hone::impl::onnx_reader
