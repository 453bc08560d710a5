// The text and the shape rule of a convolution in a graph, and of the gradient of its filter.
#include <algorithm>

#include "ops/graph/definition.h"
#include "ops/graph/window_rule.h"

namespace hone::impl {
namespace {

struct ConvOpDefinition final : OpDefinition<ConvOp> {
  std::vector<ConvOp> forms() const override { return {{}, {.window = {}, .transposed = true}}; }
  std::string keyword(const ConvOp& op) const override { return op.transposed ? "conv_transpose" : "conv"; }

  void attributes(ConvOp& op, Attributes& keys) const override {
    window_attributes(op.window, keys);
    keys.optional("groups", op.groups, 1);
    if (op.transposed) keys.optional("output_pad", op.output_pad, {0});
  }

  void infer(const ConvOp& op, ShapeRule& rule) const override {
    rule.require_inputs(2, 3, "x, a filter and an optional bias");
    rule.require_one_real_type();
    const size_t axes = require_window(op.window, true, rule);
    rule.require_rank(1, rule.rank(), rule.rank(), "the filter");
    require_per_axis(op.output_pad, axes, 0, "output_pad");
    Extents filter;
    for (const Size& size : rule.shape(1)) filter.push_back(ShapeRule::fixed(size, "each size of the filter"));
    require_per_axis(filter, filter.size(), 1, "each size of the filter");
    if (op.groups < 1 || filter[0] % op.groups != 0)
      invalid("groups={} does not divide the filter's first size, {}", op.groups, filter[0]);
    const int64_t channels = ShapeRule::fixed(rule.shape()[1], "the number of channels");
    const int64_t expected = op.transposed ? filter[0] : filter[1] * op.groups;
    if (channels != expected) invalid("the image has {} channels, but the filter is for {}", channels, expected);

    Shape shape{rule.shape()[0], op.transposed ? filter[1] * op.groups : filter[0]};
    if (rule.count() == 3 && rule.shape(2) != Shape{shape[1]}) invalid("the bias must have the shape [{}]", shape[1]);
    for (size_t axis = 0; axis < axes; ++axis) {
      const Size& size = rule.shape()[2 + axis];
      const int64_t stride = on_axis(op.window.stride, axis), extra = on_axis(op.output_pad, axis);
      const int64_t padding = on_axis(op.window.pad, axis) + on_axis(op.window.pad_end, axis);
      const int64_t span = (filter[2 + axis] - 1) * on_axis(op.window.dilation, axis) + 1;
      if (extra != 0 && !op.transposed) invalid("only a transposed convolution has an output_pad");
      if (extra >= stride) invalid("output_pad must be below the stride, but {} is not below {}", extra, stride);
      shape.push_back(op.transposed ? (size - 1) * stride + (span + extra - padding)
                                    : (size + (padding - span)) / stride + 1);
      rule.require(shape.back() - 1,
                   "there is no output along axis {}, where the image has {}, the padding {} and the filter spans {}",
                   2 + axis, size, padding, span);
    }
    rule.add_output(rule.type(), std::move(shape));
  }
};

struct FilterGradientDefinition final : OpDefinition<FilterGradientOp> {
  std::string keyword(const FilterGradientOp& /*op*/) const override { return "conv_filter_gradient"; }

  void attributes(FilterGradientOp& op, Attributes& keys) const override {
    keys.required("filter", op.filter);
    window_attributes(op.window, keys);
    keys.optional("groups", op.groups, 1);
  }

  void infer(const FilterGradientOp& op, ShapeRule& rule) const override {
    rule.require_inputs(2, 2, "x and the gradient of the convolution's result");
    rule.require_one_real_type();
    const size_t axes = require_window(op.window, true, rule);
    rule.require_rank(1, rule.rank(), rule.rank(), "the gradient");
    require_per_axis(op.filter, axes, 1, "filter");
    const Shape &x = rule.shape(0), &gradient = rule.shape(1);
    const int64_t c = ShapeRule::fixed(x[1], "the number of channels");
    const int64_t k = ShapeRule::fixed(gradient[1], "the number of the gradient's channels");
    if (op.groups < 1 || std::min(c, k) < 1 || c % op.groups != 0 || k % op.groups != 0)
      invalid("groups={} does not divide {} and {} channels into groups that have some", op.groups, c, k);
    rule.require(rule.equal(x[0], gradient[0], "the batches") - 1, "the batch is empty");

    Shape shape{k, c / op.groups};
    for (size_t axis = 0; axis < axes; ++axis) {
      const int64_t taps = on_axis(op.filter, axis), span = (taps - 1) * on_axis(op.window.dilation, axis) + 1;
      const int64_t padding = on_axis(op.window.pad, axis) + on_axis(op.window.pad_end, axis);
      const Size outputs = (x[2 + axis] + (padding - span)) / on_axis(op.window.stride, axis) + 1;
      rule.require(outputs - 1, "the convolution has no output along axis {}", 2 + axis);
      rule.equal(outputs, gradient[2 + axis], "the sizes of the convolution's result and of its gradient");
      shape.emplace_back(taps);
    }
    rule.add_output(rule.type(), std::move(shape));
  }
};

constexpr ConvOpDefinition kConvOpDefinition;
constexpr FilterGradientDefinition kFilterGradientDefinition;

}  // namespace

const OpDefinition<ConvOp>& op_definition(const ConvOp& /*op*/) { return kConvOpDefinition; }
const OpDefinition<FilterGradientOp>& op_definition(const FilterGradientOp& /*op*/) {
  return kFilterGradientDefinition;
}

}  // namespace hone::impl
