// The text and the shape rule of a matrix product in a graph.
#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

struct MatmulOpDefinition final : OpDefinition<MatmulOp> {
  std::string keyword(const MatmulOp& /*op*/) const override { return "matmul"; }
  void attributes(MatmulOp& /*op*/, Attributes& /*keys*/) const override {}

  void infer(const MatmulOp& /*op*/, ShapeRule& rule) const override {
    rule.require_inputs(2, 2, "a and b");
    rule.require_one_real_type();
    rule.require_rank(0, 1, kMostAxes, "a");
    rule.require_rank(1, 1, kMostAxes, "b");
    const Shape &a = rule.shape(0), &b = rule.shape(1);
    rule.equal(a.back(), b[b.size() == 1 ? 0 : b.size() - 2], "the inner sizes");
    const auto batch_of = [](const Shape& shape) {
      return Shape(shape.begin(), shape.end() - (shape.size() == 1 ? 1 : 2));
    };
    Shape shape = rule.broadcast(batch_of(a), batch_of(b));
    if (a.size() > 1) shape.push_back(a[a.size() - 2]);
    if (b.size() > 1) shape.push_back(b.back());
    rule.add_output(rule.type(), std::move(shape));
  }
};

constexpr MatmulOpDefinition kMatmulOpDefinition;

}  // namespace

const OpDefinition<MatmulOp>& op_definition(const MatmulOp& /*op*/) { return kMatmulOpDefinition; }

}  // namespace hone::impl
