#include "frontends/onnx/fusion.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "frontends/onnx/activations.h"

namespace hone::impl::onnx_reader {
namespace {

using Nodes = std::vector<const Node*>;

const Value& result_of(const Node& node) { return *node.outputs.front(); }

// The one node that needs `value`, if it is one of `ops`.
const Node* sole_reader(const Value& value, std::initializer_list<std::string_view> ops) {
  return !value.escapes && value.readers.size() == 1 && value.readers[0]->is_any(ops) ? value.readers[0] : nullptr;
}

const Value* other_operand(const Node& node, const Value& value) {
  return node.inputs.size() == 2 ? node.inputs[node.inputs[0] == &value ? 1 : 0] : nullptr;
}

// The tolerance admits a constant that was rounded to its type, or written with five digits.
bool is_about(const Value* value, double number) {
  if (value == nullptr || !value->numbers || value->numbers->size() != 1) return false;
  const double tolerance = value->type == kBf16 ? 0x1p-8 : value->type == kF16 ? 0x1p-11 : 1e-5;
  return std::abs(value->numbers->front() - number) <= number * tolerance;
}

bool multiplies_by(const Node& node, const Value& value, double factor) {
  if (node.op == "Div") return node.find_input(0) == &value && is_about(node.find_input(1), 1 / factor);
  return node.op == "Mul" && is_about(other_operand(node, value), factor);
}

// x · gate(x), where `gate` and `product` are the two readers of x.
Nodes spelled_gating(const Node* gate, const Node* product, const Pointwise& function) {
  if (activation_of(*gate) == function && sole_reader(result_of(*gate), {"Mul"}) == product) return {gate, product};
  return {};
}

// x · (1 + curve(y)) · 0.5, with the factors in any order. `inner` computes y, and `outer` is a reader of x.
Nodes spelled_half_sum(const Value& x, const Node* inner, std::string_view curve_op, const Node* outer) {
  const Node* curve = sole_reader(result_of(*inner), {curve_op});
  const Node* sum = curve != nullptr ? sole_reader(result_of(*curve), {"Add"}) : nullptr;
  if (sum == nullptr || !is_about(other_operand(*sum, result_of(*curve)), 1)) return {};
  const Node* first = sole_reader(result_of(*sum), {"Mul"});
  if (first == nullptr) return {};
  if (multiplies_by(*outer, x, 0.5) && sole_reader(result_of(*outer), {"Mul"}) == first)
    return {inner, curve, sum, outer, first};
  const Node* second = sole_reader(result_of(*first), {"Mul", "Div"});
  if (second == nullptr) return {};
  const bool halves_last = first == outer && multiplies_by(*second, result_of(*first), 0.5);
  const bool halves_first = second == outer && second->op == "Mul" && multiplies_by(*first, result_of(*sum), 0.5);
  return halves_last || halves_first ? Nodes{inner, curve, sum, first, second} : Nodes{};
}

// With y = x / √2 and the curve erf. `inner` and `outer` are the two readers of x.
Nodes spelled_gelu(const Value& x, const Node* inner, const Node* outer) {
  return multiplies_by(*inner, x, 1 / std::numbers::sqrt2) ? spelled_half_sum(x, inner, "Erf", outer) : Nodes{};
}

// x³ as a Pow or as two products, of which `start` is the first.
Nodes spelled_cube(const Value& x, const Node* start) {
  if (start->find_input(0) != &x) return {};
  if (start->op == "Pow" && is_about(start->find_input(1), 3)) return {start};
  if (start->op != "Mul" || start->find_input(1) != &x) return {};
  const Node* cube = sole_reader(result_of(*start), {"Mul"});
  return cube != nullptr && other_operand(*cube, result_of(*start)) == &x ? Nodes{start, cube} : Nodes{};
}

// With y = √(2 / π) · (x + 0.044715 · x³) and the curve tanh. `start` and `outer` are two of the readers of x.
Nodes spelled_gelu_tanh(const Value& x, const Node* start, const Node* outer) {
  Nodes nodes = spelled_cube(x, start);
  if (nodes.empty()) return {};
  const Node* term = sole_reader(result_of(*nodes.back()), {"Mul"});
  if (term == nullptr || !multiplies_by(*term, result_of(*nodes.back()), 0.044715)) return {};
  const Node* sum = sole_reader(result_of(*term), {"Add"});
  if (sum == nullptr || other_operand(*sum, result_of(*term)) != &x) return {};
  const Node* inner = sole_reader(result_of(*sum), {"Mul"});
  if (inner == nullptr || !multiplies_by(*inner, result_of(*sum), std::sqrt(2 / std::numbers::pi))) return {};
  const Nodes rest = spelled_half_sum(x, inner, "Tanh", outer);
  nodes.insert(nodes.end(), {term, sum});
  nodes.insert(nodes.end(), rest.begin(), rest.end());
  const auto is_taken = [&](const Node* reader) { return std::ranges::count(nodes, reader) > 0; };
  return !rest.empty() && std::ranges::all_of(x.readers, is_taken) ? nodes : Nodes{};
}

std::pair<Pointwise, Nodes> activation_after(const Value& x) {
  constexpr size_t kMostReaders = 5;  // Of any spelling: x · x counts twice.
  if (x.escapes || x.readers.size() > kMostReaders) return {};
  if (x.readers.size() == 1 && x.readers[0]->find_input(0) == &x) {
    if (const std::optional<Pointwise> function = activation_of(*x.readers[0])) return {*function, x.readers};
  }
  for (const Node* one : x.readers) {
    for (const Node* other : x.readers) {
      if (one == other) continue;
      if (Nodes nodes = spelled_gelu_tanh(x, one, other); !nodes.empty()) return {Activation::gelu_tanh, nodes};
      if (x.readers.size() != 2) continue;
      if (Nodes nodes = spelled_gelu(x, one, other); !nodes.empty()) return {Activation::gelu, nodes};
      if (Nodes nodes = spelled_gating(one, other, Activation::sigmoid); !nodes.empty())
        return {Activation::silu, nodes};
      if (Nodes nodes = spelled_gating(one, other, Activation::hard_sigmoid); !nodes.empty())
        return {Activation::hard_swish, nodes};
    }
  }
  return {};
}

// Whether `operand`, broadcast to `result`, has a number for each channel and varies along nothing else.
bool runs_along_channels(const Shape& operand, const Shape& result, const Layer& layer) {
  if (operand.size() > result.size() || elements(operand) != layer.problem.channels()) return false;
  if (elements(operand) == 1) return true;
  const size_t from_end = result.size() - axis_of(layer.has_channels_second ? 1 : -1, result.size());
  return from_end <= operand.size() && operand[operand.size() - from_end] == elements(operand);
}

// Constant real weights absorb a constant factor for each channel, as they do in any runtime.
void scale_channels(Layer& layer, bool by_constant) {
  Problem& problem = layer.problem;
  if (problem.scale || (problem.const_b && by_constant && !is_integer(problem.type_b))) return;
  problem.scale = true;
  layer.terms.scale = {1};
}

// The numbers are missing if they come at run time, lie in another file, or take a large computation.
void add_follower(const Node& node, const LayerTerms::Affine& affine, Layer& layer) {
  if (affine.factor.empty() || affine.offset.empty())
    layer.terms.obstacles.emplace(
        "", fmt::format("hone does not have the numbers of {}, which is folded into it", node.label()));
  else
    layer.terms.followers.push_back(affine);
}

LayerTerms::Affine batch_norm_affine(const Node& norm, int64_t channels) {
  LayerTerms::Affine affine{{}, {}};
  const auto is_read = [&](const Value* value) {
    return value != nullptr && value->numbers && std::ssize(*value->numbers) == channels;
  };
  if (norm.inputs.size() != 5 || !std::all_of(norm.inputs.begin() + 1, norm.inputs.end(), is_read)) return affine;
  const Numbers &gain = norm.numbers(1), &shift = norm.numbers(2), &mean = norm.numbers(3), &variance = norm.numbers(4);
  const double epsilon = norm.real("epsilon", 1e-5);
  for (int64_t i = 0; i < channels; ++i) {
    affine.factor.push_back(gain[i] / std::sqrt(variance[i] + epsilon));
    affine.offset.push_back(shift[i] - mean[i] * affine.factor.back());
  }
  return affine;
}

void add_bias(const Node& node, const Value& operand, Layer& layer) {
  if (!layer.problem.bias) return layer.take_bias(operand);
  add_follower(node, {.offset = operand.numbers.value_or(Numbers())}, layer);
}

bool fold_batch_norm(const Node& norm, const Value& x, Layer& layer) {
  Problem& problem = layer.problem;
  const bool infers =
      norm.outputs.size() == 1 && norm.integer("training_mode", 0) == 0 && norm.integer("spatial", 1) == 1;
  const bool channels_second =
      layer.has_channels_second || (x.shape && x.shape->size() == 2 && x.shape->back() == problem.gemm.n);
  if (!infers || !channels_second || norm.inputs[0] != &x || problem.beta != 0.0) return false;
  const auto is_constant = [](const Value* value) { return value != nullptr && value->constant; };
  scale_channels(layer, std::all_of(norm.inputs.begin() + 1, norm.inputs.end(), is_constant));
  add_follower(norm, batch_norm_affine(norm, problem.channels()), layer);
  problem.bias = layer.terms.followers_add_bias = true;
  return true;
}

bool fold_arithmetic(const Node& node, const Value& x, Layer& layer) {
  Problem& problem = layer.problem;
  const Value* operand = other_operand(node, x);
  if (operand == nullptr || !operand->shape || !x.shape || result_of(node).shape != x.shape) return false;
  Shape shape = *operand->shape;
  const size_t rank = x.shape->size();
  // Before opset 7, `axis` lines an operand up other than from the end.
  if (node.attributes.contains("axis") && rank > 0) shape.resize(rank - axis_of(node.integer("axis", 0), rank), 1);
  const bool per_channel = runs_along_channels(shape, *x.shape, layer), whole_tensor = shape == *x.shape;
  if (node.op == "Mul") {
    if (!per_channel || !operand->constant || problem.channels() == 1 || problem.beta != 0.0) return false;
    scale_channels(layer, true);
    add_follower(node, {.factor = operand->numbers.value_or(Numbers())}, layer);
  } else if (per_channel && (operand->constant || (!whole_tensor && !problem.bias))) {
    add_bias(node, *operand, layer);
  } else if (whole_tensor && problem.beta == 0.0) {
    layer.take_residual(*operand, 1);
  } else {
    return false;
  }
  return true;
}

bool fold(const Node& node, const Value& x, Layer& layer) {
  if (node.op == "BatchNormalization") return fold_batch_norm(node, x, layer);
  if (node.is_any({"Dropout", "Identity"})) return !node.drops_elements();
  return fold_arithmetic(node, x, layer);
}

}  // namespace

void fold_followers(const Node& node, Layer& layer, std::set<const Node*>& folded) {
  if (layer.is_closed) return;
  const Value* x = &result_of(node);
  while (const Node* next = sole_reader(*x, {"Add", "BatchNormalization", "Dropout", "Identity", "Mul", "Sum"})) {
    if (folded.contains(next) || !fold(*next, *x, layer)) return;
    folded.insert(next);
    x = &result_of(*next);
  }
  const Node* biased = sole_reader(*x, {"com.microsoft.BiasGelu", "com.microsoft.FastGelu"});
  if (biased != nullptr && biased->find_input(1) != nullptr) {
    if (folded.contains(biased) || !fold_arithmetic(*biased, *x, layer)) return;
    layer.problem.act = biased->op == "com.microsoft.FastGelu" ? Activation::gelu_tanh : Activation::gelu;
    folded.insert(biased);
    return;
  }
  const auto [activation, nodes] = activation_after(*x);
  layer.problem.act = activation;
  folded.insert(nodes.begin(), nodes.end());
}

}  // namespace hone::impl::onnx_reader
