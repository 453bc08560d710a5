// The text and the shape rules of pooling.
#include <algorithm>

#include "ops/graph/definition.h"
#include "ops/graph/window_rule.h"

namespace hone::impl {
namespace {

struct PoolOpDefinition final : OpDefinition<PoolOp> {
  std::vector<PoolOp> forms() const override { return {{Pooling::max}, {Pooling::average}}; }
  std::string keyword(const PoolOp& op) const override { return op.kind == Pooling::max ? "max_pool" : "average_pool"; }

  void attributes(PoolOp& op, Attributes& keys) const override {
    keys.required("filter", op.filter);
    window_attributes(op.window, keys);
    keys.optional("ceil", op.ceil);
    if (op.kind == Pooling::average) keys.optional("count_pad", op.count_pad);
  }

  void infer(const PoolOp& op, ShapeRule& rule) const override {
    rule.require_one_input();
    if (op.kind != Pooling::max || !is_byte(rule.type())) rule.require_one_real_type();
    const size_t axes = require_window(op.window, false, rule);
    require_per_axis(op.filter, axes, 1, "filter");
    Shape shape = rule.shape();
    for (size_t axis = 0; axis < axes; ++axis) {
      const Size& size = rule.shape()[2 + axis];
      const int64_t stride = on_axis(op.window.stride, axis), pad = on_axis(op.window.pad, axis);
      const int64_t padding = pad + on_axis(op.window.pad_end, axis);
      const int64_t span = (on_axis(op.filter, axis) - 1) * on_axis(op.window.dilation, axis) + 1;
      // In the padded image, the last window starts no later than at size + slack.
      int64_t slack = padding - span;
      if (op.ceil) slack = std::max(slack, std::min(slack + stride - 1, pad - 1));
      shape[2 + axis] = (size + slack) / stride + 1;
      rule.require(size + slack,
                   "there is no output along axis {}, where the image has {}, the padding {} and the window spans {}",
                   2 + axis, size, padding, span);
    }
    rule.add_output(rule.type(), std::move(shape));
  }
};

struct GlobalPoolOpDefinition final : OpDefinition<GlobalPoolOp> {
  std::vector<GlobalPoolOp> forms() const override { return {{Pooling::max}, {Pooling::average}}; }
  std::string keyword(const GlobalPoolOp& op) const override {
    return op.kind == Pooling::max ? "global_max_pool" : "global_average_pool";
  }
  void attributes(GlobalPoolOp& /*op*/, Attributes& /*keys*/) const override {}

  void infer(const GlobalPoolOp& /*op*/, ShapeRule& rule) const override {
    rule.require_one_input();
    rule.require_one_real_type();
    rule.require_rank(0, 3, kMostAxes, "the image");
    Shape shape = rule.shape();
    std::fill(shape.begin() + 2, shape.end(), 1);
    rule.add_output(rule.type(), std::move(shape));
  }
};

constexpr PoolOpDefinition kPoolOpDefinition;
constexpr GlobalPoolOpDefinition kGlobalPoolOpDefinition;

}  // namespace

const OpDefinition<PoolOp>& op_definition(const PoolOp& /*op*/) { return kPoolOpDefinition; }
const OpDefinition<GlobalPoolOp>& op_definition(const GlobalPoolOp& /*op*/) { return kGlobalPoolOpDefinition; }

}  // namespace hone::impl
