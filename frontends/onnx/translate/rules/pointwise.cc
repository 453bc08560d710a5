// The operators that compute each element from those at the same place.
#include <array>
#include <cmath>

#include "frontends/onnx/translate/rules.h"

namespace hone::impl::translation {
namespace {

template <Function function>
Values unary(const Node& node) {
  return {call(function, {node[0]})};
}

template <Activation function>
Values activation(const Node& node) {
  return {activate(function, node[0])};
}

// Before opset 7, the second operand could start at any axis of the first.
Value second_operand(const Node& node) {
  if (!node.flag("broadcast") || !node.has("axis")) return node[1];
  const size_t end = node[0].axis(node.integer("axis")) + node[1].rank();
  return reshape(node[1], joined(node[1].shape(), Shape(node[0].rank() - std::min(end, node[0].rank()), 1)));
}

template <Function function>
Values binary(const Node& node) {
  return {call(function, {node[0], second_operand(node)})};
}

template <Function function>
Values variadic(const Node& node) {
  Value total = node[0];
  for (size_t input = 1; input < node.inputs.size(); ++input) total = call(function, {total, node[input]});
  return {total};
}

Values mean_of_inputs(const Node& node) {
  return {variadic<Function::add>(node).front() / like(node[0], double(node.inputs.size()))};
}

Values power(const Node& node) {
  const Type type = node[0].type(), wide = node[1].type() == type && !is_integer(type) ? type : widened(node[0]).type();
  return {cast(call(Function::pow, {cast(node[0], wide), cast(second_operand(node), wide)}), type)};
}

Values remainder_of(const Node& node) { return {call(node.flag("fmod") ? Function::fmod : Function::mod, node.all())}; }

Values clip(const Node& node) {
  Value x = node[0];
  const auto bound = [&](size_t input, std::string_view key, double otherwise) {
    return node.has(input) ? scalar_of(node[input]) : node.real(key, otherwise);
  };
  const std::optional<double> low = bound(1, "min", -HUGE_VAL), high = bound(2, "max", HUGE_VAL);
  if (low && high && !is_integer(x.type())) return {clamped(x, *low, *high)};
  if (node.has(1)) x = call(Function::max, {x, node[1]});
  return {node.has(2) ? call(Function::min, {x, node[2]}) : x};
}

Values relu(const Node& node) {
  const Value x = node[0];
  return {is_integer(x.type()) ? call(Function::max, {x, like(x, 0)}) : activate(Activation::relu, x)};
}

Values parametric_relu(const Node& node) {
  const Value x = node[0];
  const bool by_channel = node.source.opset < 7 && node[1].rank() == 1 && x.rank() > 1;
  return {where(less(x, like(x, 0)), x * (by_channel ? along(node[1], 1, x.rank()) : node[1]), x)};
}

// x where it is positive, and otherwise alpha (exp(x rate) - 1).
Value exponential_unit(Value x, double alpha, double rate) {
  return where(less(x, like(x, 0)), call(Function::expm1, {x * rate}) * alpha, x);
}

Values elu(const Node& node) { return {exponential_unit(node[0], node.real("alpha", 1), 1)}; }

Values celu(const Node& node) { return {exponential_unit(node[0], node.real("alpha", 1), 1 / node.real("alpha", 1))}; }

Values selu(const Node& node) {
  return {exponential_unit(node[0], node.real("alpha", 1.6732632423543772), 1) *
          node.real("gamma", 1.0507009873554805)};
}

Values gelu(const Node& node) {
  return {
      activate(node.choice("approximate", {"none", "tanh"}) == 0 ? Activation::gelu : Activation::gelu_tanh, node[0])};
}

Values mish(const Node& node) { return {node[0] * activate(Activation::tanh, call(Function::softplus, {node[0]}))}; }

Values softsign(const Node& node) { return {node[0] / (call(Function::abs, {node[0]}) + 1)}; }

Values thresholded_relu(const Node& node) {
  const Value x = node[0];
  return {where(less(like(x, node.real("alpha", 1)), x), x, like(x, 0))};
}

Values shrink(const Node& node) {
  const Value x = cast(node[0], is_integer(node[0].type()) ? Type::f64 : node[0].type());
  const double bias = node.real("bias", 0), limit = node.real("lambd", 0.5);
  const Value above = where(less(like(x, limit), x), x + -bias, like(x, 0));
  return {cast(where(less(x, like(x, -limit)), x + bias, above), node[0].type())};
}

Values tangent(const Node& node) { return {call(Function::sin, {node[0]}) / call(Function::cos, {node[0]})}; }

// The difference of two expm1 does not cancel near 0.
Values hyperbolic_sine(const Node& node) {
  return {(call(Function::expm1, {node[0]}) - call(Function::expm1, {node[0] * -1})) * 0.5};
}

Values hyperbolic_cosine(const Node& node) {
  return {(call(Function::exp, {node[0]}) + call(Function::exp, {node[0] * -1})) * 0.5};
}

// Rounding 1 + x to u spoils a small x. The factor x / (u - 1) undoes that.
Value log_one_plus(Value x) {
  const Value u = x + 1, rounded = u + -1;
  return where(equal(u, like(x, 1)), x, call(Function::log, {u}) * where(equal(rounded, x), like(x, 1), x / rounded));
}

Values inverse_hyperbolic_tangent(const Node& node) {
  return {(log_one_plus(node[0]) - log_one_plus(node[0] * -1)) * 0.5};
}

Values is_infinite(const Node& node) {
  const Value x = node[0];
  const auto equals = [&](std::string_view key, double infinity) {
    return equal(x, like(x, node.flag(key, true) ? infinity : NAN));
  };
  return {call(Function::logical_or, {equals("detect_negative", -HUGE_VAL), equals("detect_positive", HUGE_VAL)})};
}

Values dropout(const Node& node) {
  if (node.has(2) && node.only_real(2) != 0 && (!node.has(1) || node.only_real(1) != 0)) lacks("training");
  const Value kept = node.draft.known({Type::boolean}, {Number{1}});
  return {node[0], broadcast(node.source.opset < 10 ? cast(kept, node[0].type()) : kept, node[0].shape())};
}

constexpr std::string_view kOldBroadcast = "axis broadcast", kCastKeys = "to saturate round_mode";

constexpr Rule kPointwiseRules[] = {
    {"Abs", 1, 1, "", unary<Function::abs>},
    {"Add", 1, 2, kOldBroadcast, binary<Function::add>},
    {"And", 1, 2, kOldBroadcast, binary<Function::logical_and>},
    {"Atanh", 9, 1, "", inverse_hyperbolic_tangent},
    {"Cast", 6, 1, kCastKeys, [](const Node& node) { return Values{cast(node[0], element_type(node.integer("to")))}; }},
    {"CastLike", 15, 2, kCastKeys, [](const Node& node) { return Values{cast(node[0], node[1].type())}; }},
    {"Ceil", 1, 1, "", unary<Function::ceil>},
    {"Celu", 12, 1, "alpha", celu},
    {"Clip", 1, 3, "min max", clip},
    {"Cos", 7, 1, "", unary<Function::cos>},
    {"Cosh", 9, 1, "", hyperbolic_cosine},
    {"Div", 1, 2, kOldBroadcast, binary<Function::div>},
    {"Dropout", 1, 3, "is_test ratio seed", dropout},
    {"Elu", 1, 1, "alpha", elu},
    {"Equal", 1, 2, kOldBroadcast, binary<Function::equal>},
    {"Erf", 9, 1, "", unary<Function::erf>},
    {"Exp", 1, 1, "", unary<Function::exp>},
    {"Expm1", 29, 1, "", unary<Function::expm1>},
    {"Floor", 1, 1, "", unary<Function::floor>},
    {"GeGLU", 29, 2, "approximate", [](const Node& node) { return Values{gelu(node).front() * node[1]}; }},
    {"Gelu", 20, 1, "approximate", gelu},
    {"Greater", 1, 2, kOldBroadcast, binary<Function::greater>},
    {"GreaterOrEqual", 12, 2, "", binary<Function::greater_equal>},
    {"HardSigmoid", 1, 1, "alpha beta",
     [](const Node& node) { return Values{hard_sigmoid(node[0], node.real("alpha", 0.2), node.real("beta", 0.5))}; }},
    {"HardSwish", 14, 1, "", activation<Activation::hard_swish>},
    {"Identity", 1, 1, "", [](const Node& node) { return node.all(); }},
    {"IsInf", 10, 1, "detect_negative detect_positive", is_infinite},
    {"IsNaN", 9, 1, "", unary<Function::is_nan>},
    {"LeakyRelu", 1, 1, "alpha",
     [](const Node& node) { return Values{leaky_relu(node[0], node.real("alpha", 0.01))}; }},
    {"Less", 1, 2, kOldBroadcast, binary<Function::less>},
    {"LessOrEqual", 12, 2, "", binary<Function::less_equal>},
    {"Log", 1, 1, "", unary<Function::log>},
    {"Log1p", 29, 1, "", [](const Node& node) { return Values{log_one_plus(node[0])}; }},
    {"Max", 1, kAnyNumber, "", variadic<Function::max>},
    {"Mean", 1, kAnyNumber, "", mean_of_inputs},
    {"Min", 1, kAnyNumber, "", variadic<Function::min>},
    {"Mish", 18, 1, "", mish},
    {"Mod", 10, 2, "fmod", remainder_of},
    {"Mul", 1, 2, kOldBroadcast, binary<Function::mul>},
    {"Neg", 1, 1, "", unary<Function::neg>},
    {"Not", 1, 1, "", unary<Function::logical_not>},
    {"Or", 1, 2, kOldBroadcast, binary<Function::logical_or>},
    {"PRelu", 1, 2, "", parametric_relu},
    {"Pow", 1, 2, kOldBroadcast, power},
    {"Reciprocal", 1, 1, "", unary<Function::reciprocal>},
    {"Relu", 1, 1, "", relu},
    {"Round", 11, 1, "", unary<Function::round>},
    {"Selu", 1, 1, "alpha gamma", selu},
    {"Shrink", 9, 1, "bias lambd", shrink},
    {"Sigmoid", 1, 1, "", activation<Activation::sigmoid>},
    {"Sign", 9, 1, "", unary<Function::sign>},
    {"Sin", 7, 1, "", unary<Function::sin>},
    {"Sinh", 9, 1, "", hyperbolic_sine},
    {"Softplus", 1, 1, "", unary<Function::softplus>},
    {"Softsign", 1, 1, "", softsign},
    {"Sqrt", 1, 1, "", unary<Function::sqrt>},
    {"Sub", 1, 2, kOldBroadcast, binary<Function::sub>},
    {"Sum", 1, kAnyNumber, "", variadic<Function::add>},
    {"SwiGLU", 28, 2, "alpha",
     [](const Node& node) { return Values{swish(node[0], node.real("alpha", 1)) * node[1]}; }},
    {"Swish", 24, 1, "alpha", [](const Node& node) { return Values{swish(node[0], node.real("alpha", 1))}; }},
    {"Tan", 7, 1, "", tangent},
    {"Tanh", 1, 1, "", activation<Activation::tanh>},
    {"ThresholdedRelu", 10, 1, "alpha", thresholded_relu},
    {"Where", 9, 3, "", [](const Node& node) { return Values{where(node[0], node[1], node[2])}; }},
    {"Xor", 1, 2, kOldBroadcast, binary<Function::logical_xor>},
};

}  // namespace

Value clamped(Value x, double low, double high) {
  const std::optional<Pointwise> function = Pointwise::clamp_to(low, high);
  if (function) return *function == Activation::none ? x : activate(*function, x);
  return call(Function::min, {call(Function::max, {x, like(x, low)}), like(x, high)});
}

Value hard_sigmoid(Value x, double alpha, double beta) {
  const std::optional<Pointwise> function = Pointwise::with(Activation::hard_sigmoid, std::array{alpha, beta});
  return function ? activate(*function, x) : clamped(x * alpha + beta, 0, 1);
}

Value leaky_relu(Value x, double alpha) {
  const std::optional<Pointwise> function = Pointwise::with(Activation::leaky_relu, std::array{alpha});
  if (!function) invalid("its slope is {}", alpha);
  return activate(*function, x);
}

Value swish(Value x, double alpha) {
  return alpha == 1 ? activate(Activation::silu, x) : x * activate(Activation::sigmoid, x * alpha);
}

Rules pointwise_rules() { return kPointwiseRules; }

}  // namespace hone::impl::translation
