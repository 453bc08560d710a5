#include "frontends/onnx/layers.h"

#include <algorithm>

#include "base/fail.h"
#include "base/words.h"
#include "frontends/onnx/activations.h"
#include "frontends/onnx/factors.h"
#include "frontends/onnx/quantization.h"
#include "frontends/onnx/signatures.h"
#include "frontends/onnx/window.h"

namespace hone::impl::onnx_reader {
namespace {

const std::map<int, Type> kProblemTypes{{kF64, Type::f64},   {kF32, Type::f32}, {kF16, Type::f16},
                                        {kBf16, Type::bf16}, {kS8, Type::s8},   {kU8, Type::u8}};

Type problem_type(int type) {
  if (!kProblemTypes.contains(type)) fail(Status::unsupported, "hone has no element type {}", type_name(type));
  return kProblemTypes.at(type);
}

int result_type(const Node& node) {
  const Signature& signature = signature_of(node);
  if (const Value* zero = node.find_input(signature.zero_d)) return zero->type;
  if (signature.scale_b != Signature::kNone) return node.input(signature.scale_b).type;
  return signature.zero_a != Signature::kNone ? kS32 : node.input(0).type;
}

void read_types(const Node& node, Layer& layer) {
  Problem& problem = layer.problem;
  const bool quantizes_a = node.op == "com.microsoft.DynamicQuantizeMatMul";
  if (quantizes_a) layer.differs("", "it quantises A as it runs, which is left out, and zero_a is taken as 0");
  problem.type_a = quantizes_a ? Type::u8 : problem_type(node.input(0).type);
  problem.type_b = problem_type(node.input(signature_of(node).b).type);
  problem.type_d = result_type(node) == kS32 ? Type::s32 : problem_type(result_type(node));
  problem.acc = default_acc(problem.type_a, problem.type_b);
}

void read_convolution(const Node& node, Layer& layer) {
  const Signature& signature = signature_of(node);
  const Window window = convolution_window(node);
  if (window.in.size() > kAxes) fail(Status::unsupported, "hone has at most {} spatial axes", kAxes);
  ConvShape& conv = layer.problem.conv;
  layer.has_channels_second = !node.has_channels_last();
  conv.dir = signature.transposed ? Direction::dgrad : Direction::fprop;
  conv.rank = static_cast<int>(window.in.size());
  conv.n = window.n;
  conv.groups = window.groups;
  conv.k = window.k;
  conv.c = window.c;
  const auto copy = [](const Shape& from, Spatial& to) { std::ranges::copy_backward(from, to.end()); };
  copy(window.in, conv.in);
  copy(window.filter, conv.filter);
  copy(window.stride, conv.stride);
  copy(window.dilation, conv.dilation);
  copy(window.pad, conv.pad);
  copy(window.pad_end, conv.pad_end);
  layer.pads_by_size = !signature.transposed && node.text("auto_pad", "").starts_with("SAME");
  if (const Value* bias = node.find_input(signature.bias)) layer.take_bias(*bias);
  if (const Value* residual = node.find_input(signature.residual)) layer.take_residual(*residual, 1);
  if (node.domain == "com.microsoft.nchwc")
    layer.terms.obstacles[""] = "its tensors lie in a blocked layout that depends on the processor";
}

// From the innermost batch axis outwards: those along which B is shared add rows to A; a run of axes that broadcast
// alike is the batch; and any beyond, which no one stride can describe, repeat the problem.
void read_batch(const Factors& factors, Problem& problem) {
  GemmShape& gemm = problem.gemm;
  const Shape &a = factors.batch_a, &b = factors.batch_b, &both = factors.batch;
  int64_t axis = std::ssize(both) - 1;
  for (; axis >= 0 && b[axis] == 1 && (gemm.a == Order::row || a[axis] == 1); --axis) gemm.m *= a[axis];
  if (axis < 0) return;
  const bool shares_a = a[axis] == 1, shares_b = b[axis] == 1;
  for (; axis >= 0 && a[axis] == (shares_a ? 1 : both[axis]) && b[axis] == (shares_b ? 1 : both[axis]); --axis)
    gemm.batch *= both[axis];
  if (shares_a) gemm.stride_a = 0;
  if (shares_b) gemm.stride_b = 0;
  problem.count = elements(std::span(both).first(axis + 1));
}

void read_product(const Node& node, Layer& layer) {
  Problem& problem = layer.problem;
  const Factors factors = factors_of(node);
  problem.op = Operation::gemm;
  problem.gemm = {.m = factors.m,
                  .n = factors.n,
                  .k = factors.k,
                  .a = factors.transposes_a ? Order::col : Order::row,
                  .b = factors.transposes_b ? Order::col : Order::row};
  read_batch(factors, problem);
  problem.alpha = shortened(node.real("alpha", 1));
  if (node.integer("transBatchA", 0) != 0 || node.integer("transBatchB", 0) != 0)
    layer.differs("", "the matrices of its batch are interleaved, and are taken as lying back to back");
  const double beta = shortened(node.real("beta", 1));
  const size_t addend = signature_of(node).bias;
  if (node.find_input(addend) == nullptr || beta == 0) return;
  const Shape& c = node.shape(addend);
  if (c.empty() || elements(c) == c.back()) {
    layer.take_bias(node.input(addend));
    layer.terms.bias_factor = beta;
  } else {
    layer.take_residual(node.input(addend), beta);
    if (signature_of(node).scale_d != Signature::kNone) layer.differs("", "its C of 32 bits is taken as being like D");
  }
}

void read_activation(const Node& node, Layer& layer) {
  const std::string name = node.op == "com.microsoft.GemmFastGelu" ? "FastGelu" : node.text("activation", "");
  if (name.empty()) return;
  layer.is_closed = true;
  layer.problem.act = fused_activation_of(node, name).value_or(Activation::none);
  if (layer.problem.act == Activation::none)
    layer.differs("", fmt::format("hone has no activation like its {}, which is left out", printable(name)));
}

// The axis of the weights that runs along D's channels, if there is one.
std::optional<int64_t> channel_axis(const Node& node, const Problem& problem) {
  if (!problem.is_conv()) return std::ssize(node.shape(signature_of(node).b)) - (problem.gemm.b == Order::col ? 2 : 1);
  if (problem.conv.dir == Direction::fprop) return 0;
  return problem.conv.groups == 1 ? std::optional<int64_t>(1) : std::nullopt;
}

}  // namespace

void Layer::differs(const std::string& key, const std::string& caveat) {
  caveats.push_back(caveat);
  terms.obstacles.emplace(key, caveat);
}

void Layer::take_bias(const Value& bias) {
  problem.bias = terms.has_own_bias = true;
  terms.own_bias = bias.numbers.value_or(Numbers());
  terms.followers_before_bias = terms.followers.size();
  const bool is_vector = bias.shape && bias.shape->size() == 1;
  note_dequantization(bias, uid::bias, is_vector ? std::optional<int64_t>(0) : std::nullopt, *this);
}

void Layer::take_residual(const Value& residual, double beta) {
  problem.beta = beta;
  note_dequantization(residual, uid::c, std::nullopt, *this);
}

bool is_layer(const Node& node) { return find_signature(node) != nullptr; }

bool holds_products(std::string_view op) {
  const std::string word = lower_case(op.substr(op.rfind('.') + 1));
  constexpr std::string_view kSigns[] = {"conv", "gemm", "matmul", "einsum", "attention", "lstm", "gru", "rnn", "moe"};
  return word.find("convert") == std::string::npos &&
         std::ranges::any_of(kSigns, [&](std::string_view sign) { return word.find(sign) != std::string::npos; });
}

void infer_layer(const Node& node) {
  const Signature& signature = signature_of(node);
  if (!signature.convolves) return node.set_output(0, factors_of(node).result, result_type(node));
  const Window window = convolution_window(node);
  Shape shape = signature.transposed ? window.in : window.out;
  shape.insert(shape.begin(), {window.n, signature.transposed ? window.c : window.k});
  node.set_output(0, node.has_channels_last() ? channels_last(shape) : shape, result_type(node));
}

Layer layer_of(const Node& node) {
  const Signature& signature = signature_of(node);
  if (elements(node.shape(0)) == 0 || elements(node.shape(signature.b)) == 0)
    fail(Status::unsupported, "one of its tensors is empty");
  Layer layer;
  read_types(node, layer);
  layer.problem.const_b = node.input(signature.b).constant;
  signature.convolves ? read_convolution(node, layer) : read_product(node, layer);
  read_quantization(node, layer);
  read_activation(node, layer);
  note_dequantization(node.input(0), uid::a, std::nullopt, layer);
  note_dequantization(node.input(signature.b), uid::b, channel_axis(node, layer.problem), layer);
  if (layer.terms.dequantized.contains(uid::a) && layer.terms.dequantized.contains(uid::b))
    layer.caveats.emplace_back(
        "its operands are dequantised, so it is read as real; --set dtype=u8:s8 makes it integer");
  layer.terms.count = layer.problem.count;
  return layer;
}

}  // namespace hone::impl::onnx_reader
