// The text and the shape rule of attention in a graph.
#include <cmath>

#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

struct AttentionOpDefinition final : OpDefinition<AttentionOp> {
  std::string keyword(const AttentionOp& /*op*/) const override { return "attention"; }

  void attributes(AttentionOp& op, Attributes& keys) const override {
    keys.optional("scale", op.scale);
    keys.optional("causal", op.causal);
    keys.choice("undefined", op.undefined, kUndefinedRowsNames);
  }

  void infer(const AttentionOp& op, ShapeRule& rule) const override {
    rule.require_inputs(3, 4, "q, k, v and an optional mask");
    rule.require_one_real_type(3);
    rule.require_rank(0, 4, 4, "q");
    rule.require_rank(1, 4, 4, "k");
    rule.require_rank(2, 4, 4, "v");
    if (op.scale && !std::isfinite(*op.scale)) invalid("the scale must be finite");
    const Shape &q = rule.shape(0), &k = rule.shape(1), &v = rule.shape(2);
    const Size batch = rule.equal(rule.equal(q[0], k[0], "the batches of q and k"), v[0], "the batches of q and v");
    const Size key_heads = rule.equal(k[1], v[1], "the heads of k and v");
    const Size tokens = rule.equal(k[2], v[2], "the tokens of k and v");
    rule.require(key_heads - 1, "k has no heads");
    rule.require(q[1] / key_heads * key_heads - q[1], "the {} heads of k do not divide the {} of q", key_heads, q[1]);
    for (const Shape* each : {&q, &k, &v}) {
      if (ShapeRule::fixed(each->back(), "the number of features") == 0) invalid("a head must have a feature");
    }
    rule.equal(q[3], k[3], "the features of q and k");
    if (rule.count() == 4) {
      if (rule.type(3) != Type::boolean && rule.type(3) != rule.type())
        invalid("the mask must be bool or {}, not {}", name(rule.type()), name(rule.type(3)));
      rule.require_broadcasts_to(rule.shape(3), {batch, q[1], q[2], tokens}, "the mask");
    }
    rule.add_output(rule.type(), {batch, q[1], q[2], v[3]});
  }
};

constexpr AttentionOpDefinition kAttentionOpDefinition;

}  // namespace

const OpDefinition<AttentionOp>& op_definition(const AttentionOp& /*op*/) { return kAttentionOpDefinition; }

}  // namespace hone::impl
