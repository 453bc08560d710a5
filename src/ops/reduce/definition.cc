// The text and the shape rule of the reductions.
#include <utility>

#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

// In the order of Reduction.
constexpr std::array<std::string_view, 5> kReduceKeywords{"reduce_sum", "reduce_mean", "reduce_max", "reduce_min",
                                                          "reduce_product"};

struct ReduceOpDefinition final : OpDefinition<ReduceOp> {
  std::vector<ReduceOp> forms() const override {
    std::vector<ReduceOp> all(kReduceKeywords.size());
    for (size_t i = 0; i < all.size(); ++i) all[i].kind = static_cast<Reduction>(i);
    return all;
  }
  std::string keyword(const ReduceOp& op) const override {
    return std::string(kReduceKeywords.at(static_cast<size_t>(op.kind)));
  }

  void attributes(ReduceOp& op, Attributes& keys) const override {
    keys.optional("axes", op.axes);
    keys.optional("keep", op.keep);
  }

  void infer(const ReduceOp& op, ShapeRule& rule) const override {
    rule.require_one_input();
    if (op.kind == Reduction::mean) rule.require_one_real_type();
    if (rule.type() == Type::boolean && op.kind != Reduction::max && op.kind != Reduction::min)
      invalid("it takes numbers, not bool");
    std::array<bool, kMostAxes> is_reduced{};
    is_reduced.fill(op.axes.empty());
    for (const int64_t axis : op.axes) {
      if (std::exchange(is_reduced[rule.axis(axis)], true)) invalid("the axis {} is given twice", axis);
    }
    Shape shape;
    for (size_t axis = 0; axis < rule.rank(); ++axis) {
      if (!is_reduced[axis] || op.keep) shape.push_back(is_reduced[axis] ? 1 : rule.shape()[axis]);
    }
    rule.add_output(rule.type(), std::move(shape));
  }
};

constexpr ReduceOpDefinition kReduceOpDefinition;

}  // namespace

const OpDefinition<ReduceOp>& op_definition(const ReduceOp& /*op*/) { return kReduceOpDefinition; }

}  // namespace hone::impl
