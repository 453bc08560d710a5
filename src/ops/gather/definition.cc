// The text and the shape rule of gathering.
#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

struct GatherOpDefinition final : OpDefinition<GatherOp> {
  std::vector<GatherOp> forms() const override { return {{}, {.elements = true}}; }
  std::string keyword(const GatherOp& op) const override { return op.elements ? "gather_elements" : "gather"; }
  void attributes(GatherOp& op, Attributes& keys) const override { keys.optional("axis", op.axis); }

  void infer(const GatherOp& op, ShapeRule& rule) const override {
    rule.require_inputs(2, 2, "data and indices");
    if (rule.type(1) != Type::s32 && rule.type(1) != Type::s64)
      invalid("the indices must be s32 or s64, not {}", name(rule.type(1)));
    const size_t axis = rule.axis(op.axis);
    const Shape& data = rule.shape();
    Shape shape = rule.shape(1);
    if (op.elements) {
      rule.require_rank(1, data.size(), data.size(), "the indices");
      for (size_t other = 0; other < data.size(); ++other) {
        if (other != axis)
          rule.require(data[other] - shape[other], "the indices are longer than the data along axis {}", other);
      }
    } else {
      shape.insert(shape.begin(), data.begin(), data.begin() + ptrdiff_t(axis));
      shape.insert(shape.end(), data.begin() + ptrdiff_t(axis) + 1, data.end());
    }
    rule.add_output(rule.type(), std::move(shape));
  }
};

constexpr GatherOpDefinition kGatherOpDefinition;

}  // namespace

const OpDefinition<GatherOp>& op_definition(const GatherOp& /*op*/) { return kGatherOpDefinition; }

}  // namespace hone::impl
