// Rules that keep quantised tensors in 8 bits, so that products and pools work on the integers.
//
// A quantiser puts a `quantize` and a `dequantize` round each layer. With these rules, lookup_tables.cc and the fusion
// of steps, those patterns become steps that read and write bytes:
// - A convolution or product of two dequantised tensors multiplies the integers. Its epilogue has the scales, the bias,
//   the activations, a quantised residual and the next `quantize`, whose scale and zero point must be literals for
//   that.
// - Any other sum or product of dequantised tensors that is quantised, and a change of scale, is one pass.
// - Any other pointwise function from one quantised tensor to another is a table of 256 bytes.
// - Means, max pools, reshapes, transpositions, slices and gathers work on the integers.
// - All else, such as a softmax or a norm, is computed in f32.
//
// A product stays in integers if its activations have one scale and one zero point, which may be computed as the graph
// runs, and its weights have one zero point, which is a literal, and a scale for the tensor or for each output channel.
//
// The scales are applied in f32, and the activations' zero point becomes part of the bias. That may cost 2^-22 of its
// product with a column's weights, which is far below the noise of quantising. Each operation is within one step of its
// definition.
#include <algorithm>
#include <cfloat>

#include "partition/axis_order.h"
#include "partition/rewrite/rules.h"

namespace hone::impl {
namespace {

// The inputs of a node that quantises or dequantises.
struct Quantization {
  TensorId x, scale, zero;
};

// The inputs of the node that gives `tensor`, if that is a QuantizeOp or a DequantizeOp, as `Kind` says, of 8 bits.
template <class Kind>
std::optional<Quantization> behind(const GraphDraft& draft, TensorId tensor) {
  const GraphNode* node = draft.producer(tensor);
  if (op_as<Kind>(node) == nullptr || !is_byte(draft.type_of(node->inputs[2]))) return std::nullopt;
  return Quantization{node->inputs[0], node->inputs[1], node->inputs[2]};
}

bool is_per_tensor(const GraphDraft& draft, const Quantization& q) {
  return draft.shape_of(q.scale).empty() && draft.shape_of(q.zero).empty();
}

// Whether the integers keep their order as real numbers, and can be had back from them.
bool is_invertible(const GraphDraft& draft, const Quantization& q) {
  const double scale = draft.scalar(q.scale).value_or(0);
  return is_per_tensor(draft, q) && scale >= FLT_MIN && scale <= FLT_MAX / 256;
}

// The integers that q.x was dequantised from, if quantising it with q's scale and zero point gives them again.
std::optional<TensorId> round_trip(const GraphDraft& draft, const Quantization& q) {
  const std::optional<Quantization> before = behind<DequantizeOp>(draft, q.x);
  const bool undoes = before && is_invertible(draft, *before) && draft.scalar(before->scale) == draft.scalar(q.scale) &&
                      draft.type_of(before->zero) == draft.type_of(q.zero) && draft.integer(q.zero) &&
                      draft.integer(before->zero) == draft.integer(q.zero);
  return undoes ? std::optional(before->x) : std::nullopt;
}

// Whether the scale of the weights has one number, or one for each index along `axis`.
bool scales_channels(const GraphDraft& draft, const Quantization& weights, size_t axis) {
  Shape channels(draft.shape_of(weights.x).size(), 1);
  channels[axis] = draft.shape_of(weights.x)[axis];
  return broadcasts_to(draft.shape_of(weights.scale), channels);
}

TensorId cast_to(GraphDraft& draft, TensorId x, Type type) { return draft.add(PointwiseOp{Cast{type}}, {x}); }

TensorId with_number(GraphDraft& draft, Function function, TensorId x, double number) {
  return draft.add(PointwiseOp{function}, {x, draft.add(scalar_literal(Type::f32, number), {})});
}

}  // namespace

std::optional<GraphNode> sink_dequantize(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  const auto* transpose = op_as<TransposeOp>(&node);
  const auto* pool = op_as<PoolOp>(&node);
  const bool selects =
      op_as<ReshapeOp>(&node) != nullptr || op_as<SliceOp>(&node) != nullptr || op_as<GatherOp>(&node) != nullptr;
  if (transpose == nullptr && pool == nullptr && !selects) return std::nullopt;
  const std::optional<Quantization> q = behind<DequantizeOp>(draft, node.inputs[0]);
  if (!q || (transpose == nullptr && !is_per_tensor(draft, *q))) return std::nullopt;
  if (pool != nullptr) {
    // A window that misses the image would not give minus infinity.
    const int64_t padding = std::max(std::ranges::max(pool->window.pad), std::ranges::max(pool->window.pad_end));
    const bool may_miss = padding >= std::ranges::min(pool->filter) || std::ranges::max(pool->window.dilation) > 1;
    if (pool->kind != Pooling::max || may_miss || !is_invertible(draft, *q)) return std::nullopt;
  }
  const auto moved = [&](TensorId term) {
    Shape shape = draft.shape_of(term);
    if (shape.empty()) return term;
    shape.insert(shape.begin(), result.shape.size() - shape.size(), 1);
    return draft.add(node.op, {draft.reshaped(term, shape)});
  };
  std::vector<TensorId> inputs = node.inputs;
  inputs[0] = q->x;
  return node_of(DequantizeOp{}, {draft.add(node.op, std::move(inputs)), moved(q->scale), moved(q->zero)});
}

std::optional<GraphNode> drop_round_trip(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  if (op_as<QuantizeOp>(&node) == nullptr) return std::nullopt;
  const std::optional<TensorId> integers = round_trip(draft, {node.inputs[0], node.inputs[1], node.inputs[2]});
  return integers ? std::optional(node_of(ReshapeOp{result.shape}, {*integers})) : std::nullopt;
}

std::optional<GraphNode> prefer_byte_type(GraphDraft& draft, const GraphNode& node, const TensorType& /*result*/) {
  const Type preferred = draft.rules().byte_type;
  if (op_as<DequantizeOp>(&node) == nullptr || draft.type_of(node.inputs[0]) == preferred) return std::nullopt;
  const std::optional<Quantization> q = behind<QuantizeOp>(draft, node.inputs[0]);
  if (!q || !draft.integer(q->zero) || !draft.integer(node.inputs[2]) || !is_per_tensor(draft, *q)) return std::nullopt;
  const auto shifted = [&](TensorId zero) {
    return draft.add(scalar_literal(preferred, double(*draft.integer(zero) + (preferred == Type::u8 ? 128 : -128))),
                     {});
  };
  const TensorId twin = draft.twin_of(node.inputs[0], [&] {
    const TensorId zero = shifted(q->zero);
    const std::optional<TensorId> integers = round_trip(draft, {q->x, q->scale, zero});
    return integers ? *integers : draft.add(QuantizeOp{}, {q->x, q->scale, zero});
  });
  return node_of(DequantizeOp{}, {twin, node.inputs[1], shifted(node.inputs[2])});
}

std::optional<GraphNode> recognise_integer_product(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  constexpr int64_t kMostTerms = INT32_MAX / (255 * 255);  // A longer sum could overflow its 32 bits.
  const auto* conv = op_as<ConvOp>(&node);
  if (conv != nullptr ? conv->transposed : op_as<MatmulOp>(&node) == nullptr) return std::nullopt;
  const auto a = behind<DequantizeOp>(draft, node.inputs[0]), b = behind<DequantizeOp>(draft, node.inputs[1]);
  if (!a || !b || !is_per_tensor(draft, *a)) return std::nullopt;
  const Shape weights = draft.shape_of(b->x);
  const std::optional<int64_t> zero_b = draft.integer(b->zero);
  const Size terms = conv != nullptr ? product(std::span(weights).subspan(1)) : draft.shape_of(a->x).back();
  if (!zero_b || terms.most() > kMostTerms || !scales_channels(draft, *b, conv != nullptr ? 0 : weights.size() - 1))
    return std::nullopt;

  const auto along_channels = [&](TensorId vector) {
    Shape shape(conv != nullptr ? result.shape.size() - 1 : 1, 1);
    shape[0] = product(draft.shape_of(vector));
    return draft.reshaped(vector, shape);
  };
  const Op op = conv != nullptr ? Op(IntegerConvOp{conv->window, conv->groups, *zero_b}) : IntegerMatmulOp{*zero_b};
  const TensorId factor = draft.add(PointwiseOp{Function::mul}, {along_channels(b->scale), a->scale});
  const TensorId sums = cast_to(draft, draft.add(op, {a->x, b->x, a->zero}), Type::f32);
  if (node.inputs.size() < 3) return node_of(PointwiseOp{Function::mul}, {sums, factor});
  const TensorId bias = along_channels(node.inputs[2]);
  return node_of(PointwiseOp{Function::add}, {draft.add(PointwiseOp{Function::mul}, {sums, factor}), bias});
}

std::optional<GraphNode> average_integers(GraphDraft& draft, const GraphNode& node, const TensorType& /*result*/) {
  const std::optional<Quantization> q = is_mean(&node) ? behind<DequantizeOp>(draft, node.inputs[0]) : std::nullopt;
  if (!q || !is_per_tensor(draft, *q)) return std::nullopt;
  const TensorId mean = draft.add(node.op, {cast_to(draft, q->x, Type::f32)});
  return node_of(PointwiseOp{Function::mul},
                 {draft.add(PointwiseOp{Function::sub}, {mean, cast_to(draft, q->zero, Type::f32)}), q->scale});
}

std::optional<GraphNode> dequantize_privately(GraphDraft& draft, const GraphNode& node, const TensorType& /*result*/) {
  if (!applies(&node, Function::add) && !applies(&node, Function::mul)) return std::nullopt;
  const auto a = behind<DequantizeOp>(draft, node.inputs[0]), b = behind<DequantizeOp>(draft, node.inputs[1]);
  if (!a || !b || (!draft.is_shared(node.inputs[0]) && !draft.is_shared(node.inputs[1]))) return std::nullopt;
  return node_of(node.op, {draft.add(DequantizeOp{}, {a->x, a->scale, a->zero}),
                           draft.add(DequantizeOp{}, {b->x, b->scale, b->zero})});
}

std::optional<GraphNode> pool_as_reals(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  if (op_as<PoolOp>(&node) == nullptr || !is_byte(result.type)) return std::nullopt;
  return node_of(PointwiseOp{Cast{result.type}}, {draft.add(node.op, {cast_to(draft, node.inputs[0], Type::f32)})});
}

std::optional<GraphNode> widen_grouped_weights(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  const auto* op = op_as<GroupedMatmulOp>(&node);
  if (op == nullptr) return std::nullopt;
  const Size n = result.shape.back(), bytes = draft.shape_of(node.inputs[1])[1], k = bytes * (8 / op->bits);
  TensorId weights = cast_to(draft, node.inputs[1], Type::f32);
  if (op->bits == 4) {
    const TensorId pairs = draft.reshaped(weights, {n, bytes, 1});
    const TensorId high = draft.add(PointwiseOp{Function::floor}, {with_number(draft, Function::div, pairs, 16)});
    weights = draft.reshaped(draft.add(ConcatOp{2}, {with_number(draft, Function::fmod, pairs, 16), high}), {n, k});
  }
  weights = with_number(draft, Function::sub, weights, double(op->zero));
  for (size_t input = 2; input < node.inputs.size(); ++input) {
    const Size groups = draft.shape_of(node.inputs[input])[1], group = smaller(op->group, k);
    const TensorId repeated =
        draft.add(BroadcastOp{{n, groups, group}}, {draft.reshaped(node.inputs[input], {n, groups, 1})});
    const TensorId of_each = draft.add(SliceOp{1, 0, k}, {draft.reshaped(repeated, {n, groups * group})});
    weights = draft.add(PointwiseOp{input == 2 ? Function::mul : Function::add}, {weights, of_each});
  }
  return node_of(MatmulOp{}, {node.inputs[0], draft.add(TransposeOp{}, {cast_to(draft, weights, result.type)})});
}

}  // namespace hone::impl
