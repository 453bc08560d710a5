// The operators that reduce along axes, and those that normalise along them.
#include <cmath>

#include "frontends/onnx/translate/rules.h"

namespace hone::impl::translation {
namespace {

Axes reduced_axes(const Node& node) {
  const Axes axes = node.fixed_sizes("axes", 1);
  return axes.empty() && !node.flag("noop_with_empty_axes") ? axes_from(0, node[0].rank()) : axes;
}

Value reduced(const Node& node, Value x, Reduction kind) {
  return reduce(x, kind, reduced_axes(node), node.flag("keepdims", true));
}

template <Reduction kind>
Values plain_reduction(const Node& node) {
  return {reduced(node, node[0], kind)};
}

template <Value (*formula)(const Node&, Value)>
Values in_reals(const Node& node) {
  return {cast(formula(node, widened(node[0])), node[0].type())};
}

Value mean(const Node& node, Value x) { return reduced(node, x, Reduction::mean); }
Value l2_norm(const Node& node, Value x) { return call(Function::sqrt, {reduced(node, x * x, Reduction::sum)}); }
Value log_sum(const Node& node, Value x) { return call(Function::log, {reduced(node, x, Reduction::sum)}); }

// The largest element is taken out, so that exp cannot overflow, unless it is infinite.
Value log_sum_exp(const Node& node, Value x) {
  const Value largest = reduce(x, Reduction::max, reduced_axes(node), true);
  const Value shift = where(less(call(Function::abs, {largest}), like(x, HUGE_VAL)), largest, like(x, 0));
  const Value rest = log_sum(node, call(Function::exp, {x - shift}));
  return rest + reshape(shift, rest.shape());
}

Values mean_reduction(const Node& node) {
  return is_integer(node[0].type()) ? in_reals<mean>(node) : Values{mean(node, node[0])};
}

Values l1_norm(const Node& node) { return {reduced(node, call(Function::abs, {node[0]}), Reduction::sum)}; }
Values sum_of_squares(const Node& node) { return {reduced(node, node[0] * node[0], Reduction::sum)}; }

template <bool log>
Values softmax(const Node& node) {
  return {apply_op(SoftmaxOp{node.integer("axis", -1), log}, {node[0]})};
}

// Before opset 13, all axes from `axis` on counted as one.
template <bool log>
Values flat_softmax(const Node& node) {
  const Shape shape = node[0].shape();
  const size_t axis = node[0].axis(node.integer("axis", 1));
  const Value lines = reshape(node[0], joined(part_of(shape, 0, axis), {product(part_of(shape, axis))}));
  return {reshape(apply_op(SoftmaxOp{-1, log}, {lines}), shape)};
}

// A graph's norms take one type, and ONNX lets the parameters have another.
Value normalised(const Op& op, Values inputs, Type result) {
  Type common = inputs[0].type();
  for (const Value& input : inputs) {
    if (input.type() != common) common = input.type() == Type::f64 || common == Type::f64 ? Type::f64 : Type::f32;
  }
  for (Value& input : inputs) input = cast(input, common);
  return cast(apply_op(op, inputs), result);
}

double epsilon_of(const Node& node) { return node.real("epsilon", 1e-5); }

Values layer_norm(const Node& node) {
  const int64_t axis = node.integer("axis", -1);
  const Value y = normalised(LayerNormOp{false, axis, epsilon_of(node)}, node.all(), node[0].type());
  if (!node.wants(1) && !node.wants(2)) return {y};
  const Value x = cast(node[0], element_type(node.integer("stash_type", 1)));
  const Axes axes = axes_from(x.axis(axis), x.rank());
  const Value average = reduce(x, Reduction::mean, axes, true), centred = x - average;
  const Value variance = reduce(centred * centred, Reduction::mean, axes, true);
  return {y, average, call(Function::rsqrt, {variance + epsilon_of(node)})};
}

Values rms_norm(const Node& node) {
  return {normalised(LayerNormOp{true, node.integer("axis", -1), epsilon_of(node)}, node.all(), node[1].type())};
}

Values instance_norm(const Node& node) {
  const GroupNormOp op{fixed_size(node[0].size(1), "the number of channels"), epsilon_of(node)};
  return {normalised(op, node.all(), node[0].type())};
}

Values group_norm(const Node& node) {
  const GroupNormOp op{node.integer("num_groups"), epsilon_of(node)};
  const Size channels = node[0].size(1);
  // Before opset 21, the scale and the bias had a number for each group.
  const auto by_channel = [&](Value vector) {
    if (node.source.opset >= 21 || vector.size(0) == channels) return vector;
    return reshape(broadcast(unsqueeze(vector, 1), {op.groups, channels / op.groups}), {channels});
  };
  return {normalised(op, {node[0], by_channel(node[1]), by_channel(node[2])}, node[0].type())};
}

Values batch_norm(const Node& node) {
  if (node.flag("training_mode")) lacks("training");
  return {normalised(BatchNormOp{epsilon_of(node)}, node.all(), node[0].type())};
}

Value lp_norm(const Node& node, Value x) {
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) invalid("p is {}, and must be 1 or 2", p);
  const Value sum = reduce(p == 1 ? call(Function::abs, {x}) : x * x, Reduction::sum, {node.integer("axis", -1)}, true);
  return where(equal(sum, like(x, 0)), like(x, 0), x / (p == 1 ? sum : call(Function::sqrt, {sum})));
}

Value mean_variance_norm(const Node& node, Value x) {
  const Axes given = node.integers("axes", {0, 2, 3}), axes = given.empty() ? axes_from(0, x.rank()) : given;
  const Value centred = x - reduce(x, Reduction::mean, axes, true);
  return centred /
         (call(Function::sqrt, {reduce(centred * centred, Reduction::mean, axes, true)}) + node.real("epsilon", 1e-9));
}

constexpr std::string_view kReduceKeys = "axes keepdims noop_with_empty_axes", kNormKeys = "axis epsilon stash_type";

constexpr Rule kReductionRules[] = {
    {"BatchNormalization", 1, 5, "epsilon is_test momentum spatial training_mode", batch_norm},
    {"GroupNormalization", 18, 3, "epsilon num_groups stash_type", group_norm},
    {"InstanceNormalization", 1, 3, "epsilon", instance_norm},
    {"LayerNormalization", 1, 3, kNormKeys, layer_norm},  // ONNX Runtime had it before opset 17.
    {"LogSoftmax", 1, 1, "axis", flat_softmax<true>},
    {"LogSoftmax", 13, 1, "axis", softmax<true>},
    {"LpNormalization", 1, 1, "axis p", in_reals<lp_norm>},
    {"MeanVarianceNormalization", 9, 1, "axes epsilon", in_reals<mean_variance_norm>},
    {"RMSNormalization", 23, 2, kNormKeys, rms_norm},
    {"ReduceL1", 1, 2, kReduceKeys, l1_norm},
    {"ReduceL2", 1, 2, kReduceKeys, in_reals<l2_norm>},
    {"ReduceLogSum", 1, 2, kReduceKeys, in_reals<log_sum>},
    {"ReduceLogSumExp", 1, 2, kReduceKeys, in_reals<log_sum_exp>},
    {"ReduceMax", 1, 2, kReduceKeys, plain_reduction<Reduction::max>},
    {"ReduceMean", 1, 2, kReduceKeys, mean_reduction},
    {"ReduceMin", 1, 2, kReduceKeys, plain_reduction<Reduction::min>},
    {"ReduceProd", 1, 2, kReduceKeys, plain_reduction<Reduction::product>},
    {"ReduceSum", 1, 2, kReduceKeys, plain_reduction<Reduction::sum>},
    {"ReduceSumSquare", 1, 2, kReduceKeys, sum_of_squares},
    {"SimplifiedLayerNormalization", 1, 2, kNormKeys, rms_norm},  // ONNX Runtime's, in the standard domain.
    {"Softmax", 1, 1, "axis", flat_softmax<false>},
    {"Softmax", 13, 1, "axis", softmax<false>},
};

}  // namespace

Rules reduction_rules() { return kReductionRules; }

}  // namespace hone::impl::translation
