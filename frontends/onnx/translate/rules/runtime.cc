// The fused operators that ONNX Runtime's optimisers write into a model.
#include "frontends/onnx/translate/rules.h"

namespace hone::impl::translation {
namespace {

Value fused_activation(const Node& node, Value x, const std::vector<double>& parameters) {
  const auto function = node.get<std::string>("activation", "");
  if (function.empty()) return x;
  if (function == "Relu") return activate(Activation::relu, x);
  if (function == "Sigmoid") return activate(Activation::sigmoid, x);
  if (function == "Tanh") return activate(Activation::tanh, x);
  if (function == "HardSwish") return activate(Activation::hard_swish, x);
  if (function == "LeakyRelu" && !parameters.empty()) return leaky_relu(x, parameters[0]);
  if (function == "Clip" && parameters.size() == 2) return clamped(x, parameters[0], parameters[1]);
  if (function == "HardSigmoid" && parameters.size() == 2) return hard_sigmoid(x, parameters[0], parameters[1]);
  lacks("activation={} with {} parameters", printable(function), parameters.size());
}

Values fused_conv(const Node& node) {
  const auto parameters = node.get<std::vector<double>>("activation_params", std::vector<double>());
  return {fused_activation(node, plus_input(convolution_of(node), node, 3), parameters)};
}

Values fused_gemm(const Node& node) {
  std::vector<double> parameters;
  for (const std::string_view key : {"activation_alpha", "activation_beta"}) {
    if (node.has(key)) parameters.push_back(node.real(key, 0));
  }
  return {fused_activation(node, gemm_of(node), parameters)};
}

Values fused_matmul(const Node& node) {
  const auto factor = [&](size_t input, std::string_view batch_key, std::string_view key) {
    Value x = node[input];
    if (x.rank() < 2) return x;
    // With this flag, the first axis is that of the rows.
    for (int64_t axis = 0; node.flag(batch_key) && axis + 2 < int64_t(x.rank()); ++axis)
      x = swap_axes(x, axis, axis + 1);
    return node.flag(key) ? swap_axes(x, -2, -1) : x;
  };
  const Value a = factor(0, "transBatchA", "transA"), b = factor(1, "transBatchB", "transB");
  return {matmul(a, b) * node.real("alpha", 1)};
}

template <Activation function>
Values biased_activation(const Node& node) {
  return {activate(function, plus_input(node[0], node, 1))};
}

// The second and third outputs serve training, and ONNX Runtime leaves them unwritten.
template <bool rms>
Values skip_norm(const Node& node) {
  const Value sum = plus_input(node[0], node, rms ? 3 : 4) + node[1];
  const LayerNormOp op{rms, -1, node.real("epsilon", 1e-12)};
  const Value y = apply_op(op, !rms && node.has(3) ? Values{sum, node[2], node[3]} : Values{sum, node[2]});
  if (node.wants(1) || node.wants(2)) lacks("its outputs for training");
  return {y, y, y, sum};
}

Values embed_norm(const Node& node) {
  const Value ids = node[0];
  const auto looked_up = [&](size_t table, Value indices) { return apply_op(GatherOp{}, {node[table], indices}); };
  Value sum = looked_up(2, ids);
  sum = sum + (node.has(8) ? looked_up(3, node[8]) : slice(node[3], 0, 0, ids.size(1)));
  if (node.has(1)) sum = sum + looked_up(4, node[1]);
  const Value lengths =
      node.has(7) ? reduce(node[7], Reduction::sum, {1}, false) : broadcast(like(ids, 0), {ids.size(0)});
  return {apply_op(LayerNormOp{false, -1, node.real("epsilon", 1e-12)}, {sum, node[5], node[6]}), lengths, sum};
}

// `keys` marks those that take part, or counts them for each sequence. The others get a large negative score.
Value padding_mask(const Node& node, Value keys, Value q, Value k) {
  if (keys.rank() == 1 && keys.size(0) == k.size(0))
    keys = less(node.draft.counting(k.size(2)), unsqueeze(cast(keys, Type::s64), 1));
  if (keys.rank() != 2 && keys.rank() != 3) lacks("this form of mask");
  const Value mask = where(cast(keys, Type::boolean), like(q, 0), like(q, node.real("mask_filter_value", -10000)));
  return reshape(mask, {keys.size(0), 1, keys.rank() == 3 ? keys.size(1) : 1, keys.size(-1)});
}

// The operands are [batch, tokens, features].
Values headed_attention(const Node& node, const Values& operands, size_t mask_input, size_t bias_input) {
  Values inputs;
  for (const Value& operand : operands) {
    if (operand.rank() != 3) lacks("operands with {} axes", operand.rank());
    inputs.push_back(split_heads(operand, node.integer("num_heads")));
  }
  AttentionOp op{.causal = node.flag("unidirectional")};
  if (op.causal && inputs[0].size(2) != inputs[1].size(2)) lacks("causal order with other keys than queries");
  if (node.real("scale", 0) != 0) op.scale = node.real("scale", 0);
  if (node.has(mask_input))
    inputs.push_back(plus_input(padding_mask(node, node[mask_input], inputs[0], inputs[1]), node, bias_input));
  else if (node.has(bias_input))
    inputs.push_back(node[bias_input]);
  return {merge_heads(apply_op(op, inputs))};
}

Values projected_attention(const Node& node) {
  if (node.has(4) || node.flag("do_rotary")) lacks("its past state and its rotary embedding");
  const Value all = plus_input(matmul(node[0], node[1]), node, 2);
  const Axes given = node.integers("qkv_hidden_sizes");
  if (!given.empty() && given.size() != 3) invalid("it has {} qkv_hidden_sizes", given.size());
  const Shape sizes = given.empty() ? Shape(3, all.size(-1) / 3) : Shape(given.begin(), given.end());
  return headed_attention(node, split_up(all, -1, sizes), 3, 5);
}

Values multi_head_attention(const Node& node) {
  if (!node.has(1) || !node.has(2)) lacks("packed operands");
  Values operands{node[0], node[1], node[2]};
  if (node.has(3)) {
    const Values biases = split_up(node[3], 0, {node[0].size(-1), node[1].size(-1), node[2].size(-1)});
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = operands[i] + biases[i];
  }
  return headed_attention(node, operands, 4, 5);
}

constexpr std::string_view kMatmulKeys = "alpha transA transB transBatchA transBatchB";

constexpr Rule kRuntimeRules[] = {
    {"com.microsoft.Attention", 1, 6,
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes rotary_embedding_dim scale "
     "unidirectional",
     projected_attention},
    {"com.microsoft.BiasGelu", 1, 2, "", biased_activation<Activation::gelu>},
    {"com.microsoft.EmbedLayerNormalization", 1, 9, "epsilon mask_index_type", embed_norm},
    {"com.microsoft.FastGelu", 1, 2, "", biased_activation<Activation::gelu_tanh>},
    {"com.microsoft.FusedConv", 1, 4, "activation activation_params auto_pad dilations group kernel_shape pads strides",
     fused_conv},
    {"com.microsoft.FusedGemm", 1, 3, "activation activation_alpha activation_beta alpha beta transA transB",
     fused_gemm},
    {"com.microsoft.FusedMatMul", 1, 2, kMatmulKeys, fused_matmul},
    {"com.microsoft.Gelu", 1, 1, "", biased_activation<Activation::gelu>},
    {"com.microsoft.MultiHeadAttention", 1, 6, "mask_filter_value num_heads scale unidirectional",
     multi_head_attention},
    {"com.microsoft.QuickGelu", 1, 1, "alpha",
     [](const Node& node) { return Values{swish(node[0], node.real("alpha", 1.702))}; }},
    {"com.microsoft.SkipLayerNormalization", 1, 5, "epsilon", skip_norm<false>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, 4, "epsilon", skip_norm<true>},
    {"com.microsoft.TransposeMatMul", 1, 2, kMatmulKeys, fused_matmul},
};

}  // namespace

Rules runtime_rules() { return kRuntimeRules; }

}  // namespace hone::impl::translation
