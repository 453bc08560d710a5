// The text and the shape rules of the operations that move elements.
#include <algorithm>
#include <utility>

#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

// In the order of PadOp::Mode.
constexpr std::array<std::string_view, 3> kPadModeNames{"constant", "reflect", "edge"};

// A slice's bound as an index. Going forward it lies from 0 to the extent, and going backward from -1 to the last
// index.
Size slice_bound(Size bound, const Size& extent, bool is_forward) {
  // ONNX writes the largest integers for "no bound", on which arithmetic would overflow.
  if (bound.fixed()) bound = std::clamp(*bound.fixed(), -2 * kMostGraphElements, 2 * kMostGraphElements);
  if (bound.most() < 0) return larger(bound + extent, is_forward ? 0 : -1);
  if (bound.least() < 0) bound = bound + extent * smaller(larger(bound * -1, 0), 1);  // Only where it is negative.
  return is_forward ? smaller(larger(bound, 0), extent) : smaller(larger(bound, -1), extent - 1);
}

struct ReshapeOpDefinition final : OpDefinition<ReshapeOp> {
  std::string keyword(const ReshapeOp& /*op*/) const override { return "reshape"; }
  void attributes(ReshapeOp& op, Attributes& keys) const override { keys.required("shape", op.shape); }

  void infer(const ReshapeOp& op, ShapeRule& rule) const override {
    rule.require_one_input();
    Shape shape = op.shape;
    if (std::ranges::count(shape, Size(-1)) > 1) invalid("only one size may be -1");
    const Size elements = product(rule.shape());
    if (const auto open = std::ranges::find(shape, Size(-1)); open != shape.end()) {
      *open = 1;
      for (const Size& size : shape) rule.require(size, "the size {} is negative", size);
      const Size known = product(shape);
      if (known == 0) invalid("beside a size of 0, -1 could be any size");
      *open = elements / known;
      rule.require(*open * known - elements, "the {} elements are no multiple of {}", elements, known);
    } else {
      rule.equal(elements, product(shape), "the numbers of elements before and after");
    }
    rule.add_output(rule.type(), std::move(shape));
  }
};

struct TransposeOpDefinition final : OpDefinition<TransposeOp> {
  std::string keyword(const TransposeOp& /*op*/) const override { return "transpose"; }
  void attributes(TransposeOp& op, Attributes& keys) const override { keys.optional("order", op.order); }

  void infer(const TransposeOp& op, ShapeRule& rule) const override {
    rule.require_one_input();
    Shape shape(rule.shape().rbegin(), rule.shape().rend());
    if (!op.order.empty() && op.order.size() != shape.size())
      invalid("the order has {} axes, but the input has {}", op.order.size(), shape.size());
    std::array<bool, kMostAxes> is_taken{};
    for (size_t axis = 0; axis < op.order.size(); ++axis) {
      const size_t from = rule.axis(op.order[axis]);
      if (std::exchange(is_taken[from], true)) invalid("the axis {} is given twice", from);
      shape[axis] = rule.shape()[from];
    }
    rule.add_output(rule.type(), std::move(shape));
  }
};

struct BroadcastOpDefinition final : OpDefinition<BroadcastOp> {
  std::string keyword(const BroadcastOp& /*op*/) const override { return "broadcast"; }
  void attributes(BroadcastOp& op, Attributes& keys) const override { keys.required("shape", op.shape); }

  void infer(const BroadcastOp& op, ShapeRule& rule) const override {
    rule.require_one_input();
    rule.add_output(rule.type(), rule.broadcast(rule.shape(), op.shape));
  }
};

struct SliceOpDefinition final : OpDefinition<SliceOp> {
  std::string keyword(const SliceOp& /*op*/) const override { return "slice"; }

  void attributes(SliceOp& op, Attributes& keys) const override {
    keys.optional("axis", op.axis);
    keys.optional("begin", op.begin);
    keys.optional("end", op.end);
    keys.optional("step", op.step, 1);
  }

  void infer(const SliceOp& op, ShapeRule& rule) const override {
    rule.require_one_input();
    if (op.step == 0 || op.step > kMostGraphElements || op.step < -kMostGraphElements)
      invalid("the step must be from -2^48 to 2^48 and not 0, not {}", op.step);
    Shape shape = rule.shape();
    Size& size = shape[rule.axis(op.axis)];
    const bool is_forward = op.step > 0;
    const Size end = op.end ? slice_bound(*op.end, size, is_forward) : is_forward ? size : -1;
    // A beginning beyond the end gives no elements whether or not it is clamped, and the expression stays short.
    const bool needs_no_clamp = is_forward && op.begin && op.begin->least() >= 0;
    const Size length = (end - (needs_no_clamp ? *op.begin : op.first(size))) * (is_forward ? 1 : -1);
    size = larger((length - 1) / std::abs(op.step) + 1, 0);
    rule.add_output(rule.type(), std::move(shape));
  }
};

struct SplitOpDefinition final : OpDefinition<SplitOp> {
  std::string keyword(const SplitOp& /*op*/) const override { return "split"; }

  void attributes(SplitOp& op, Attributes& keys) const override {
    keys.optional("axis", op.axis);
    keys.required("sizes", op.sizes);
  }

  void infer(const SplitOp& op, ShapeRule& rule) const override {
    rule.require_one_input();
    if (op.sizes.empty()) invalid("it needs at least one size");
    const size_t axis = rule.axis(op.axis);
    Shape shape = rule.shape();
    Size total;
    for (const Size& size : op.sizes) {
      shape[axis] = size;
      rule.add_output(rule.type(), shape);
      total = total + size;
    }
    rule.equal(total, rule.shape()[axis], "the sum of the sizes and the size of the axis");
  }
};

struct ConcatOpDefinition final : OpDefinition<ConcatOp> {
  std::string keyword(const ConcatOp& /*op*/) const override { return "concat"; }
  void attributes(ConcatOp& op, Attributes& keys) const override { keys.optional("axis", op.axis); }

  void infer(const ConcatOp& op, ShapeRule& rule) const override {
    rule.require_inputs(1, SIZE_MAX, "");
    rule.require_one_type();
    const size_t joined = rule.axis(op.axis);
    Shape shape = rule.shape();
    for (size_t input = 1; input < rule.count(); ++input) {
      rule.require_rank(input, shape.size(), shape.size(), "every input");
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const Size& size = rule.shape(input)[axis];
        shape[axis] = axis == joined ? shape[axis] + size : rule.equal(shape[axis], size, "sizes off the joined axis");
      }
    }
    rule.add_output(rule.type(), std::move(shape));
  }
};

struct PadOpDefinition final : OpDefinition<PadOp> {
  std::string keyword(const PadOp& /*op*/) const override { return "pad"; }

  void attributes(PadOp& op, Attributes& keys) const override {
    const Shape none(keys.input() != nullptr ? keys.input()->size() : op.before.size(), 0);
    keys.optional("before", op.before, none);
    keys.optional("after", op.after, none);
    keys.choice("mode", op.mode, kPadModeNames);
    keys.optional("value", op.value);
  }

  void infer(const PadOp& op, ShapeRule& rule) const override {
    rule.require_one_input();
    Shape shape = rule.shape();
    if (op.before.size() != shape.size() || op.after.size() != shape.size())
      invalid("before and after must each have a size for each of the {} axes", shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Size& size = rule.shape()[axis];
      for (const Size& width : {op.before[axis], op.after[axis]}) {
        if (width == 0) continue;
        rule.require(width, "the padding {} is negative; a slice removes elements", width);
        if (op.mode == PadOp::Mode::reflect)
          rule.require(larger(size - 1, 0) - width, "to reflect, the padding {} must be below the size {}", width,
                       size);
        if (op.mode == PadOp::Mode::edge)
          rule.require(size - smaller(width, 1), "axis {} is empty, so it has no edge", axis);
        shape[axis] = shape[axis] + width;
      }
    }
    rule.add_output(rule.type(), std::move(shape));
  }
};

constexpr ReshapeOpDefinition kReshapeOpDefinition;
constexpr TransposeOpDefinition kTransposeOpDefinition;
constexpr BroadcastOpDefinition kBroadcastOpDefinition;
constexpr SliceOpDefinition kSliceOpDefinition;
constexpr SplitOpDefinition kSplitOpDefinition;
constexpr ConcatOpDefinition kConcatOpDefinition;
constexpr PadOpDefinition kPadOpDefinition;

}  // namespace

const OpDefinition<ReshapeOp>& op_definition(const ReshapeOp& /*op*/) { return kReshapeOpDefinition; }
const OpDefinition<TransposeOp>& op_definition(const TransposeOp& /*op*/) { return kTransposeOpDefinition; }
const OpDefinition<BroadcastOp>& op_definition(const BroadcastOp& /*op*/) { return kBroadcastOpDefinition; }
const OpDefinition<SliceOp>& op_definition(const SliceOp& /*op*/) { return kSliceOpDefinition; }
const OpDefinition<SplitOp>& op_definition(const SplitOp& /*op*/) { return kSplitOpDefinition; }
const OpDefinition<ConcatOp>& op_definition(const ConcatOp& /*op*/) { return kConcatOpDefinition; }
const OpDefinition<PadOp>& op_definition(const PadOp& /*op*/) { return kPadOpDefinition; }

Size SliceOp::first(const Size& extent) const {
  if (begin) return slice_bound(*begin, extent, step > 0);
  return step > 0 ? 0 : extent - 1;
}

}  // namespace hone::impl
