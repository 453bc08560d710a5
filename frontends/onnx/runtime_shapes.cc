#include "frontends/onnx/runtime_shapes.h"

#include <algorithm>

#include "base/once.h"
#include "base/words.h"
#include "frontends/onnx/library_shapes.h"

namespace hone::impl::onnx_reader {
namespace {

void like_input(const Node& node) { node.set_output(0, node.shape(0), node.input(0).type); }

// The shape of the first input, with another size on the last axis.
void set_width(const Node& node, size_t output, double width, int type) {
  Shape shape = node.shape(0);
  shape[axis_of(-1, shape.size())] = whole(width);
  node.set_output(output, shape, type);
}

// Infers the node as the standard operator `op` on these of its inputs, which may have their channels last.
void like_standard(const Node& node, const std::string& op, const std::vector<size_t>& inputs) {
  Node standard = node.as_standard(op, {});
  for (const size_t index : inputs)
    standard.inputs.push_back(index < node.inputs.size() ? node.inputs[index] : nullptr);
  if (!node.has_channels_last()) return infer_with_library(standard);
  Value x;
  x.type = node.input(0).type;
  x.shape = channels_first(node.shape(0));
  standard.inputs.at(0) = &x;
  infer_with_library(standard);
  for (Value* output : node.outputs) {
    output->partial = nullptr;
    if (output->shape) output->shape = channels_last(*output->shape);
  }
}

// An operator such as QLinearAveragePool or nchwc.MaxPool, whose name holds that of the standard one.
void like_namesake(const Node& node) {
  std::string op = node.op.substr(node.op.rfind('.') + 1);
  const bool is_quantized = op.starts_with("QLinear");
  for (const std::string_view prefix : {"QLinear", "Nhwc", "DynamicQuantize"}) {
    if (op.starts_with(prefix)) op.erase(0, prefix.size());
  }
  // The inputs of a quantised one come in threes: a tensor, its scale and its zero point.
  std::vector<size_t> inputs;
  const size_t first = op == "Concat" ? 2 : 0, end = node.inputs.size();
  for (size_t i = first; is_quantized ? i + 1 < end && (op == "Concat" || i == 0) : i < end; i += is_quantized ? 3 : 1)
    inputs.push_back(i);
  like_standard(node, op, inputs);
}

void quantized_binary(const Node& node) { like_standard(node, "Add", {0, 3}); }
void quantized_choice(const Node& node) { like_standard(node, "Where", {0, 1, 4}); }

void quantized_mean(const Node& node) {
  Node standard = node.as_standard("ReduceMean", {node.inputs.at(0)});
  standard.opset = 13;  // The last in which the axes are an attribute.
  infer_with_library(standard);
}

void skip_normalization(const Node& node) {
  like_input(node);
  node.set_output(node.op.ends_with("GroupNorm") ? 1 : 3, node.shape(0), node.input(0).type);
}

void embedding(const Node& node) {
  const Shape shape{node.shape(0).at(0), node.shape(0).at(1), node.shape(2).at(1)};
  const int type = node.op.ends_with("QEmbedLayerNormalization") ? kF32 : node.input(2).type;
  node.set_output(0, shape, type);
  node.set_output(1, {shape[0]}, kS32);
  node.set_output(2, shape, type);
}

// Bytes hold several elements of fewer bits.
void quantized_gather(const Node& node) {
  Shape shape = node.shape(0);
  if (node.input(0).type == kU8)
    shape[axis_of(-1, shape.size())] *= 8 / std::clamp<int64_t>(node.integer("bits", 4), 1, 8);
  const auto axis = shape.begin() + static_cast<int64_t>(axis_of(node.integer("gather_axis", 0), shape.size()));
  shape.insert(shape.erase(axis), node.shape(1).begin(), node.shape(1).end());
  node.set_output(0, shape, node.input(2).type);
}

void packed_product(const Node& node) {
  const std::string width = node.integer("transB", 1) != 0 ? "N" : "K";
  set_width(node, 0, double(node.integer(width, -1)), node.input(0).type);
}

void gated_half(const Node& node) { set_width(node, 0, double(node.shape(1).at(0)) / 2, node.input(0).type); }

// Its weights project the input to the queries, the keys and the values, side by side.
void projecting_attention(const Node& node) {
  const Shape widths = node.integers("qkv_hidden_sizes");
  const double width = widths.empty() ? double(node.shape(1).at(1)) / 3 : double(widths.at(2));
  set_width(node, 0, width, node.input(node.op.ends_with("QAttention") ? 2 : 0).type);
}

// The result is as wide as the values, which may be split into heads, or packed with the keys or the queries.
void multi_head_attention(const Node& node) {
  const Shape& query = node.shape(0);
  const bool has_value = node.find_input(2) != nullptr;
  const Shape& value = has_value ? node.shape(2) : query;
  const double width = double(value.size() == 3 ? 1 : value.at(has_value ? 1 : 2)) * double(value.at(value.size() - 1));
  node.set_output(0, {query.at(0), query.at(1), whole(width)}, node.input(0).type);
}

void grouped_attention(const Node& node) {
  if (node.find_input(1) != nullptr) return like_input(node);
  const auto heads = double(node.integer("num_heads", 1)), shared = double(node.integer("kv_num_heads", 1));
  set_width(node, 0, double(node.shape(0).at(2)) * heads / (heads + 2 * shared), node.input(0).type);
}

// The blocked layout keeps ONNX's order of sizes. It pads the channels, as only the weights that follow can tell.
void into_blocks(const Node& node) {
  node.set_output(0, node.has_channels_last() ? channels_first(node.shape(0)) : node.shape(0), node.input(0).type);
}

void out_of_blocks(const Node& node) {
  Shape shape = node.shape(0);
  shape.at(1) = node.integer("channels", -1);
  node.set_output(0, node.has_channels_last() ? channels_last(shape) : shape, node.input(0).type);
}

void blocked_upsampling(const Node& node) {
  Shape shape = node.shape(0);
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = whole(double(shape[i]) * double(node.integers("scales").at(i)));
  node.set_output(0, shape, node.input(0).type);
}

std::map<std::string, ShapeRule> runtime_rules() {
  std::map<std::string, ShapeRule> rules;
  std::string domain;
  const auto add = [&](ShapeRule rule, std::string_view ops) {
    for (const std::string& op : split(ops, ' ')) rules[domain + op] = rule;
  };
  add(like_input, "MemcpyFromHost MemcpyToHost SimplifiedLayerNormalization");
  domain = "com.microsoft.";
  add(like_input,
      "BiasAdd BiasDropout BiasGelu BiasSoftmax FastGelu Gelu GroupNorm MoE QMoE QuickGelu RotaryEmbedding");
  add(like_namesake, "DequantizeLinear DynamicQuantizeLSTM GatherND GridSample NhwcMaxPool QuantizeLinear Trilu");
  add(like_namesake, "QLinearAveragePool QLinearConcat QLinearGlobalAveragePool");
  add(like_input, "QLinearLeakyRelu QLinearSigmoid QLinearSoftmax");
  add(quantized_binary, "QLinearAdd QLinearMul");
  add(quantized_choice, "QLinearWhere");
  add(quantized_mean, "QLinearReduceMean");
  add(quantized_gather, "GatherBlockQuantized");
  add(skip_normalization, "SkipGroupNorm SkipLayerNormalization SkipSimplifiedLayerNormalization");
  add(embedding, "EmbedLayerNormalization QEmbedLayerNormalization");
  add(packed_product, "MatMulBnb4 MatMulNBits");
  add(gated_half, "BiasSplitGelu");
  add(projecting_attention, "Attention DecoderMaskedSelfAttention QAttention");
  add(multi_head_attention, "DecoderMaskedMultiHeadAttention MultiHeadAttention");
  add(grouped_attention, "GroupQueryAttention");
  domain = "com.microsoft.nchwc.";
  add(like_namesake, "AveragePool GlobalAveragePool GlobalMaxPool MaxPool");
  add(into_blocks, "ReorderInput");
  add(out_of_blocks, "ReorderOutput");
  add(blocked_upsampling, "Upsample");
  domain = "com.ms.internal.nhwc.";
  add(like_input, "BatchNormalization InstanceNormalization LRN");
  add(like_namesake,
      "AveragePool DepthToSpace GlobalAveragePool GlobalMaxPool MaxPool QLinearAveragePool SpaceToDepth");
  return rules;
}

}  // namespace

ShapeRule runtime_rule(const Node& node) {
  const auto& rules = made_once([] { return runtime_rules(); });
  return rules.contains(node.op) ? rules.at(node.op) : nullptr;
}

}  // namespace hone::impl::onnx_reader
