// The operators on tensors of 8 bits.
#include <utility>

#include "frontends/onnx/translate/rules.h"

namespace hone::impl::translation {
namespace {

Value integer(Draft& draft, Type type, int64_t number) { return draft.known({type}, {Number{number}}); }

Type type_or(const Node& node, std::string_view key, Type otherwise) {
  return node.integer(key, 0) != 0 ? element_type(node.integer(key)) : otherwise;
}

// A scale or a zero point, shaped to broadcast against x. A vector lies along `axis`.
Value term_for(Value x, Value term, int64_t axis) {
  if (product(term.shape()) == 1) return reshape(term, {});
  return term.rank() == 1 ? along(term, x.axis(axis), x.rank()) : term;
}

// Quantisers store a symmetric weight's zero points one by one, and the partitioner needs to see that they are equal.
Value zero_point(const Node& node, size_t input, Type otherwise) {
  if (!node.has(input)) return integer(node.draft, otherwise, 0);
  return node.draft.uniform(node[input]).value_or(node[input]);
}

// The node's inputs from `first` on are the integers, their scale and their zero point.
Value dequantized(const Node& node, size_t first, int64_t axis = 0) {
  const Value x = node[first];
  return apply_op(DequantizeOp{}, {x, term_for(x, cast(node[first + 1], Type::f32), axis),
                                   term_for(x, zero_point(node, first + 2, x.type()), axis)});
}

// The node's inputs from `first` on are the scale and the zero point.
Value quantized(const Node& node, Value x, size_t first) {
  return apply_op(QuantizeOp{}, {cast(x, Type::f32), term_for(x, cast(node[first], Type::f32), 1),
                                 term_for(x, zero_point(node, first + 1, node[0].type()), 1)});
}

// Gives each element of x the term of its block.
Value of_each_element(const Node& node, Value term) {
  const Value x = node[0];
  const int64_t block = node.integer("block_size", 0);
  if (block == 0 || term.rank() == 0) return term_for(x, term, node.integer("axis", 1));
  const size_t axis = x.axis(node.integer("axis", 1));
  Shape blocks = x.shape();
  if (block > 0) blocks[axis] = (blocks[axis] + (block - 1)) / block;
  if (block < 0 || term.shape() != blocks) {
    invalid("with block_size={}, its scales and zero points must have the shape [{}], and not [{}]", block,
            shape_text(blocks), shape_text(term.shape()));
  }
  Shape repeated = blocks;
  repeated.insert(repeated.begin() + ptrdiff_t(axis) + 1, block);
  blocks[axis] = blocks[axis] * block;
  return slice(reshape(broadcast(unsqueeze(term, axis + 1), repeated), blocks), int64_t(axis), 0, x.shape()[axis]);
}

Values quantize_linear(const Node& node) {
  const Type precision = type_or(node, "precision", node[1].type());
  Value x = cast(node[0], precision), scale = of_each_element(node, cast(node[1], precision));
  if (precision != Type::f32) x = x / std::exchange(scale, node.draft.known({Type::f32}, {Number{1}}));
  const Value zero = zero_point(node, 2, type_or(node, "output_dtype", Type::u8));
  return {apply_op(QuantizeOp{}, {cast(x, Type::f32), scale, of_each_element(node, zero)})};
}

Values dequantize_linear(const Node& node) {
  const Value scale = cast(node[1], Type::f32), zero = zero_point(node, 2, node[0].type());
  const Value real = apply_op(DequantizeOp{}, {node[0], of_each_element(node, scale), of_each_element(node, zero)});
  const Value result = cast(real, type_or(node, "output_dtype", node[1].type()));
  if (const int64_t block = node.integer("block_size", 0); block > 0 && result.rank() == 2 && scale.rank() == 2)
    node.draft.set_blocks(result, {node[0], scale, zero, block, result.axis(node.integer("axis", 1))});
  return {result};
}

// The integers, their scale and their zero point, for a range that holds x and 0.
Values dynamically_quantized(Value x) {
  const Value zero = like(x, 0);
  const Value low = call(Function::min, {reduce(x, Reduction::min, axes_from(0, x.rank()), false), zero});
  const Value high = call(Function::max, {reduce(x, Reduction::max, axes_from(0, x.rank()), false), zero});
  const Value scale = where(equal(low, high), like(x, 1), (high - low) / like(x, 255));
  const Value point = apply_op(QuantizeOp{}, {zero - low, scale, integer(*x.draft, Type::u8, 0)});
  return {apply_op(QuantizeOp{}, {x, scale, point}), scale, point};
}

// The operations take one zero point for each factor, and the second must be known. Whatever else the model has is
// taken off afterwards: `product` multiplies two factors less such zero points, and `ones` are shaped like a factor.
template <class Product>
Value integer_sums(Value a, Value b, Value zero_a, Value zero_b, const Product& product) {
  Draft& draft = *a.draft;
  const auto ones = [&](Value factor) { return broadcast(integer(draft, factor.type(), 1), factor.shape()); };
  const Value none = integer(draft, a.type(), 0), own_a = zero_a.rank() == 0 ? zero_a : none;
  const std::optional<double> known_b = zero_b.rank() == 0 ? scalar_of(zero_b) : std::nullopt;
  const auto less_zero_b = [&](Value left, Value zero) {
    const Value sums = product(left, b, zero, int64_t(known_b.value_or(0)));
    return known_b ? sums : sums - product(left, ones(b), zero, 0) * cast(zero_b, Type::s32);
  };
  const Value sums = less_zero_b(a, own_a);
  return zero_a.rank() == 0 ? sums : sums - less_zero_b(ones(a), none) * cast(zero_a, Type::s32);
}

Value matrix_sums(Value a, Value b, Value zero_a, Value zero_b) {
  const Value rows = a.rank() == 1 ? unsqueeze(a, 0) : a, columns = b.rank() == 1 ? unsqueeze(b, 1) : b;
  Value sums = integer_sums(rows, columns, term_for(rows, zero_a, -2), term_for(columns, zero_b, -1),
                            [](Value left, Value right, Value zero, int64_t of_right) {
                              return apply_op(IntegerMatmulOp{of_right}, {left, right, zero});
                            });
  if (a.rank() == 1) sums = squeeze(sums, sums.rank() - 2);
  return b.rank() == 1 ? squeeze(sums, sums.rank() - 1) : sums;
}

Values matmul_integer(const Node& node) {
  return {matrix_sums(node[0], node[1], zero_point(node, 2, node[0].type()), zero_point(node, 3, node[1].type()))};
}

Values conv_integer(const Node& node) {
  const Value x = node[0], zero_x = reshape(zero_point(node, 2, x.type()), {}),
              zero_w = zero_point(node, 3, node[1].type());
  const ConvOp op = fixed_convolution_of(node);
  return {integer_sums(x, node[1], zero_x, term_for(x, zero_w, 1),
                       [&](Value image, Value filter, Value zero, int64_t of_filter) {
                         return apply_op(IntegerConvOp{op.window, op.groups, of_filter}, {image, filter, zero});
                       })};
}

// A bias in s32 counts in the units of the sums.
Value real_bias(const Node& node, size_t input) {
  return cast(node[input], Type::f32) * (cast(node[1], Type::f32) * cast(node[4], Type::f32));
}

Values qlinear_conv(const Node& node) {
  Node real{node.source, node.draft, {dequantized(node, 0), dequantized(node, 3)}};
  if (node.has(8)) real.inputs.emplace_back(reshape(real_bias(node, 8), node[8].shape()));
  return {quantized(node, convolution_of(real), 6)};
}

Values qlinear_matmul(const Node& node) {
  return {quantized(node, matmul(dequantized(node, 0, -2), dequantized(node, 3, -1)), 6)};
}

Values qgemm(const Node& node) {
  Value y =
      gemm_of({node.source, node.draft, {dequantized(node, 0), dequantized(node, 3, node.flag("transB") ? 0 : 1)}});
  if (node.has(6)) y = y + real_bias(node, 6) * node.real("alpha", 1);
  return {node.has(7) ? quantized(node, y, 7) : y};
}

template <Function function>
Values qlinear_binary(const Node& node) {
  return {quantized(node, call(function, {dequantized(node, 0), dequantized(node, 3)}), 6)};
}

Values qlinear_sigmoid(const Node& node) {
  return {quantized(node, activate(Activation::sigmoid, dequantized(node, 0)), 3)};
}

Values qlinear_global_pool(const Node& node) {
  const Value x = dequantized(node, 0);
  if (x.rank() < 3) invalid("its input has {} axes, and an image has at least 3", x.rank());
  const Axes axes = node.flag("channels_last") ? axes_from(1, x.rank() - 1) : axes_from(2, x.rank());
  return {quantized(node, reduce(x, Reduction::mean, axes, true), 3)};
}

Values dynamic_matmul(const Node& node) {
  const Values a = dynamically_quantized(node[0]);
  const Value sums = matrix_sums(a[0], node[1], a[2], zero_point(node, 3, node[1].type()));
  return {plus_input(cast(sums, Type::f32) * (a[1] * node[2]), node, 4)};
}

Values matmul_integer_to_float(const Node& node) {
  const Value sums =
      matrix_sums(node[0], node[1], zero_point(node, 4, node[0].type()), zero_point(node, 5, node[1].type()));
  const Value factor = cast(node[2], Type::f32) * cast(node[3], Type::f32);
  return {plus_input(cast(cast(sums, Type::f32) * factor, node[2].type()), node, 6)};
}

constexpr std::string_view kIntegerConvKeys = "auto_pad dilations group kernel_shape pads strides";

constexpr Rule kQuantizedRules[] = {
    {"ConvInteger", 10, 4, kIntegerConvKeys, conv_integer},
    {"DequantizeLinear", 10, 3, "axis block_size output_dtype", dequantize_linear},
    {"DynamicQuantizeLinear", 11, 1, "", [](const Node& node) { return dynamically_quantized(node[0]); }},
    {"MatMulInteger", 10, 4, "", matmul_integer},
    {"QLinearConv", 10, 9, kIntegerConvKeys, qlinear_conv},
    {"QLinearMatMul", 10, 8, "", qlinear_matmul},
    {"QuantizeLinear", 10, 3, "axis block_size output_dtype precision saturate", quantize_linear},
    {"com.microsoft.DynamicQuantizeMatMul", 1, 5, "", dynamic_matmul},
    {"com.microsoft.MatMulIntegerToFloat", 1, 7, "", matmul_integer_to_float},
    {"com.microsoft.QGemm", 1, 9, "alpha transA transB", qgemm},
    {"com.microsoft.QLinearAdd", 1, 8, "", qlinear_binary<Function::add>},
    {"com.microsoft.QLinearGlobalAveragePool", 1, 5, "channels_last", qlinear_global_pool},
    {"com.microsoft.QLinearMul", 1, 8, "", qlinear_binary<Function::mul>},
    {"com.microsoft.QLinearSigmoid", 1, 5, "", qlinear_sigmoid},
};

}  // namespace

Rules quantized_rules() { return kQuantizedRules; }

}  // namespace hone::impl::translation
