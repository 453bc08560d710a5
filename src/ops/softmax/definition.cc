// The text and the shape rule of softmax.
#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

struct SoftmaxOpDefinition final : OpDefinition<SoftmaxOp> {
  std::vector<SoftmaxOp> forms() const override { return {{}, {.log = true}}; }
  std::string keyword(const SoftmaxOp& op) const override { return op.log ? "log_softmax" : "softmax"; }
  void attributes(SoftmaxOp& op, Attributes& keys) const override { keys.optional("axis", op.axis, -1); }

  void infer(const SoftmaxOp& op, ShapeRule& rule) const override {
    rule.require_one_input();
    rule.require_one_real_type();
    rule.axis(op.axis);
    rule.add_output(rule.type(), rule.shape());
  }
};

constexpr SoftmaxOpDefinition kSoftmaxOpDefinition;

}  // namespace

const OpDefinition<SoftmaxOp>& op_definition(const SoftmaxOp& /*op*/) { return kSoftmaxOpDefinition; }

}  // namespace hone::impl
