// The text and the shape rule of counting.
#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

struct IotaOpDefinition final : OpDefinition<IotaOp> {
  std::string keyword(const IotaOp& /*op*/) const override { return "iota"; }

  void attributes(IotaOp& op, Attributes& keys) const override {
    keys.required("count", op.count);
    keys.optional("start", op.start);
  }

  void infer(const IotaOp& op, ShapeRule& rule) const override {
    rule.require_inputs(0, 0, "");
    rule.require(INT64_MAX - kMostGraphElements - larger(op.start, 0), "the start {} is too large", op.start);
    rule.add_output(Type::s64, {op.count});
  }
};

constexpr IotaOpDefinition kIotaOpDefinition;

}  // namespace

const OpDefinition<IotaOp>& op_definition(const IotaOp& /*op*/) { return kIotaOpDefinition; }

}  // namespace hone::impl
