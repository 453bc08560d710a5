// Recognises the activations that are x times a gate of x. Exports arrange their products, sums and constants in many
// ways, so both the whole and the gate's argument are multiplied out, and the coefficients are compared.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "partition/rewrite/rules.h"

namespace hone::impl {
namespace {

constexpr size_t kPowers = 4;
// The coefficients of 1, x, x^2 and x^3, and then those of the same times the gate.
using GatedPolynomial = std::array<double, 2 * kPowers>;

struct GatedActivation {
  Activation activation;
  bool (*is_gate)(const GraphNode* node);
  GatedPolynomial argument, whole;
};

template <Activation kFunction>
bool is_activation(const GraphNode* node) {
  const auto* function = pointwise_as<Pointwise>(node);
  return function != nullptr && *function == kFunction;
}

bool is_erf(const GraphNode* node) { return applies(node, Function::erf); }

bool is_clamp_to_six(const GraphNode* node) {
  const auto* function = pointwise_as<Pointwise>(node);
  return function != nullptr && function->profile().is_clamp && function->profile().low == 0 &&
         function->profile().high == 6;
}

// A sixth may have been rounded to f32.
bool is_usual_hard_sigmoid(const GraphNode* node) {
  if (!is_activation<Activation::hard_sigmoid>(node)) return false;
  const Pointwise& function = *pointwise_as<Pointwise>(node);
  return float(function.a()) == float(1.0 / 6) && function.b() == 0.5;
}

constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr GatedPolynomial kHalfOfXTimesOnePlusGate{0, 0.5, 0, 0, 0, 0.5}, kXTimesGate{0, 0, 0, 0, 0, 1};
constexpr std::array<GatedActivation, 5> kGatedActivations{{
    {Activation::gelu, is_erf, {0, 1 / std::numbers::sqrt2}, kHalfOfXTimesOnePlusGate},
    {Activation::gelu_tanh,
     is_activation<Activation::tanh>,
     {0, kRootOfTwoOverPi, 0, 0.044715 * kRootOfTwoOverPi},
     kHalfOfXTimesOnePlusGate},
    {Activation::silu, is_activation<Activation::sigmoid>, {0, 1}, kXTimesGate},
    {Activation::hard_swish, is_usual_hard_sigmoid, {0, 1}, kXTimesGate},
    {Activation::hard_swish, is_clamp_to_six, {3, 1}, {0, 0, 0, 0, 0, 1.0 / 6}},
}};

bool is_arithmetic(const GraphNode* node) {
  return applies(node, Function::add) || applies(node, Function::sub) || applies(node, Function::mul) ||
         applies(node, Function::div);
}

std::optional<GatedPolynomial> multiplied(const GatedPolynomial& p, const GatedPolynomial& q) {
  GatedPolynomial result{};
  for (size_t i = 0; i < p.size(); ++i) {
    for (size_t j = 0; j < q.size(); ++j) {
      if (p[i] == 0 || q[j] == 0) continue;
      if (i % kPowers + j % kPowers >= kPowers || i + j >= result.size()) return std::nullopt;
      result[i + j] += p[i] * q[j];
    }
  }
  return result;
}

// The cubic of gelu_tanh is the deepest expression.
constexpr int kDeepestArgument = 6, kDeepestGate = 3;

// Multiplies expressions out.
struct Expansion {
  const GraphDraft& draft;
  TensorId x, gate;

  // NOLINTBEGIN(misc-no-recursion): `depth` bounds it.
  std::optional<GatedPolynomial> of(TensorId tensor, int depth) const {
    if (tensor == x) return GatedPolynomial{0, 1};
    if (tensor == gate) return GatedPolynomial{0, 0, 0, 0, 1};
    if (const std::optional<double> number = draft.scalar(tensor)) return GatedPolynomial{*number};
    return depth > 0 ? of(draft.producer(tensor), depth) : std::nullopt;
  }

  std::optional<GatedPolynomial> of(const GraphNode* node, int depth) const {
    std::optional<GatedPolynomial> left = is_arithmetic(node) ? of(node->inputs[0], depth - 1) : std::nullopt;
    if (!left) return std::nullopt;
    if (applies(node, Function::div)) {
      const std::optional<double> divisor = draft.scalar(node->inputs[1]);
      return divisor ? multiplied(*left, {1 / *divisor}) : std::nullopt;
    }
    const std::optional<GatedPolynomial> right = of(node->inputs[1], depth - 1);
    if (!right) return std::nullopt;
    if (applies(node, Function::mul)) return multiplied(*left, *right);
    for (size_t i = 0; i < left->size(); ++i) (*left)[i] += applies(node, Function::add) ? (*right)[i] : -(*right)[i];
    return left;
  }
  // NOLINTEND(misc-no-recursion)
};

// These tensors, and those from which they are computed by so many steps of arithmetic.
std::vector<TensorId> with_their_operands(const GraphDraft& draft, std::vector<TensorId> tensors, int depth) {
  for (size_t next = 0; depth-- > 0;) {
    for (const size_t end = tensors.size(); next < end; ++next) {
      const GraphNode* node = draft.producer(tensors[next]);
      if (!is_arithmetic(node)) continue;
      for (const TensorId input : node->inputs) {
        if (std::ranges::count(tensors, input) == 0 && !draft.scalar(input)) tensors.push_back(input);
      }
    }
  }
  return tensors;
}

// The constants have been rounded to the type, and a coefficient may be the product of a few.
bool is_about(const std::optional<GatedPolynomial>& found, const GatedPolynomial& wanted, Type type) {
  const double tolerance = std::ldexp(4.0, -info(type).precision);
  // Where x and x times the gate cancel, the least difference between their coefficients would be all that is left.
  const bool cancels = wanted[1] != 0 && wanted[1] == wanted[kPowers + 1];
  if (found && cancels && float((*found)[1]) != float((*found)[kPowers + 1])) return false;
  return found && std::ranges::equal(*found, wanted,
                                     [&](double a, double b) { return std::abs(a - b) <= tolerance * std::abs(b); });
}

}  // namespace

std::optional<GraphNode> recognise_activation(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  if (!is_arithmetic(&node)) return std::nullopt;
  for (const TensorId gate : with_their_operands(draft, node.inputs, kDeepestGate)) {
    const GraphNode* gate_node = draft.producer(gate);
    for (const auto& [activation, is_gate, argument, whole] : kGatedActivations) {
      if (!is_gate(gate_node)) continue;
      for (const TensorId x : with_their_operands(draft, gate_node->inputs, kDeepestGate)) {
        const Expansion expansion{draft, x, gate};
        if (draft.shape_of(x) == result.shape && is_about(expansion.of(&node, kDeepestGate + 1), whole, result.type) &&
            is_about(expansion.of(gate_node->inputs[0], kDeepestArgument), argument, result.type))
          return node_of(PointwiseOp{Pointwise(activation)}, {x});
      }
    }
  }
  return std::nullopt;
}

}  // namespace hone::impl
