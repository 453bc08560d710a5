// The text and the shape rules of the normalisations.
#include <cmath>

#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

constexpr std::array<std::string_view, 5> kNormInputNames{"x", "the scale", "the bias", "the mean", "the variance"};

void require_epsilon(double epsilon) {
  if (!std::isfinite(epsilon) || epsilon < 0) invalid("epsilon must be finite and not negative, not {}", epsilon);
}

// Checks that x is [N, C, axes] and that every other input is [C].
void require_channel_vectors(ShapeRule& rule) {
  rule.require_rank(0, 2, kMostAxes, "x");
  for (size_t input = 1; input < rule.count(); ++input) {
    rule.require_rank(input, 1, 1, kNormInputNames.at(input));
    rule.equal(rule.shape()[1], rule.shape(input)[0],
               fmt::format("the channels of x and of {}", kNormInputNames.at(input)));
  }
}

struct LayerNormOpDefinition final : OpDefinition<LayerNormOp> {
  std::vector<LayerNormOp> forms() const override { return {{}, {.rms = true}}; }
  std::string keyword(const LayerNormOp& op) const override { return op.rms ? "rms_norm" : "layer_norm"; }

  void attributes(LayerNormOp& op, Attributes& keys) const override {
    keys.optional("axis", op.axis, -1);
    keys.optional("epsilon", op.epsilon, LayerNormOp().epsilon);
  }

  void infer(const LayerNormOp& op, ShapeRule& rule) const override {
    rule.require_inputs(1, 3, "x, an optional scale and an optional bias");
    rule.require_one_real_type();
    rule.axis(op.axis);
    require_epsilon(op.epsilon);
    for (size_t input = 1; input < rule.count(); ++input)
      rule.require_broadcasts_to(rule.shape(input), rule.shape(), kNormInputNames.at(input));
    rule.add_output(rule.type(), rule.shape());
  }
};

struct GroupNormOpDefinition final : OpDefinition<GroupNormOp> {
  std::string keyword(const GroupNormOp& /*op*/) const override { return "group_norm"; }

  void attributes(GroupNormOp& op, Attributes& keys) const override {
    keys.optional("groups", op.groups, 1);
    keys.optional("epsilon", op.epsilon, GroupNormOp().epsilon);
  }

  void infer(const GroupNormOp& op, ShapeRule& rule) const override {
    rule.require_inputs(1, 3, "x, an optional scale and an optional bias");
    rule.require_one_real_type();
    require_channel_vectors(rule);
    require_epsilon(op.epsilon);
    const int64_t channels = ShapeRule::fixed(rule.shape()[1], "the number of channels");
    if (op.groups < 1 || channels % op.groups != 0)
      invalid("groups={} does not divide the {} channels", op.groups, channels);
    rule.add_output(rule.type(), rule.shape());
  }
};

struct BatchNormOpDefinition final : OpDefinition<BatchNormOp> {
  std::string keyword(const BatchNormOp& /*op*/) const override { return "batch_norm"; }
  void attributes(BatchNormOp& op, Attributes& keys) const override {
    keys.optional("epsilon", op.epsilon, BatchNormOp().epsilon);
  }

  void infer(const BatchNormOp& op, ShapeRule& rule) const override {
    rule.require_inputs(5, 5, "x, a scale, a bias, a mean and a variance");
    const bool has_wider_vectors = rule.type(1) == Type::f32 && (rule.type() == Type::f16 || rule.type() == Type::bf16);
    rule.require_one_real_type(has_wider_vectors ? 1 : rule.count());
    rule.require_one_type(1);
    require_channel_vectors(rule);
    require_epsilon(op.epsilon);
    rule.add_output(rule.type(), rule.shape());
  }
};

constexpr LayerNormOpDefinition kLayerNormOpDefinition;
constexpr GroupNormOpDefinition kGroupNormOpDefinition;
constexpr BatchNormOpDefinition kBatchNormOpDefinition;

}  // namespace

const OpDefinition<LayerNormOp>& op_definition(const LayerNormOp& /*op*/) { return kLayerNormOpDefinition; }
const OpDefinition<GroupNormOp>& op_definition(const GroupNormOp& /*op*/) { return kGroupNormOpDefinition; }
const OpDefinition<BatchNormOp>& op_definition(const BatchNormOp& /*op*/) { return kBatchNormOpDefinition; }

}  // namespace hone::impl
