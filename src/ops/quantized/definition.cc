// The text and the shape rules of the operations on quantised numbers.
#include "ops/graph/definition.h"

#include "ops/graph/window_rule.h"
#include "ops/matmul/groups.h"

namespace hone::impl {
namespace {

void require_type(const ShapeRule& rule, size_t input, Type type, std::string_view what) {
  if (rule.type(input) != type) invalid("{} must be {}, and not {}", what, name(type), name(rule.type(input)));
}

void require_bytes(const ShapeRule& rule, size_t input, std::string_view what) {
  if (!is_byte(rule.type(input))) invalid("{} must be u8 or s8, and not {}", what, name(rule.type(input)));
}

Shape with_scale_and_zero(ShapeRule& rule) {
  rule.require_inputs(3, 3, "x, a scale and a zero point");
  require_type(rule, 1, Type::f32, "the scale");
  rule.require_broadcasts_to(rule.shape(1), rule.shape(), "the scale");
  rule.require_broadcasts_to(rule.shape(2), rule.shape(), "the zero point");
  return rule.shape();
}

struct QuantizeDefinition final : OpDefinition<QuantizeOp> {
  std::string keyword(const QuantizeOp& /*op*/) const override { return "quantize"; }
  void attributes(QuantizeOp& /*op*/, Attributes& /*keys*/) const override {}

  void infer(const QuantizeOp& /*op*/, ShapeRule& rule) const override {
    Shape shape = with_scale_and_zero(rule);
    require_type(rule, 0, Type::f32, "x");
    require_bytes(rule, 2, "the zero point");
    rule.add_output(rule.type(2), std::move(shape));
  }
};

struct DequantizeDefinition final : OpDefinition<DequantizeOp> {
  std::string keyword(const DequantizeOp& /*op*/) const override { return "dequantize"; }
  void attributes(DequantizeOp& /*op*/, Attributes& /*keys*/) const override {}

  void infer(const DequantizeOp& /*op*/, ShapeRule& rule) const override {
    Shape shape = with_scale_and_zero(rule);
    if (!is_byte(rule.type()) && rule.type() != Type::s32)
      invalid("x must be u8, s8 or s32, and not {}", name(rule.type()));
    require_type(rule, 2, rule.type(), "the zero point");
    rule.add_output(Type::f32, std::move(shape));
  }
};

// The shapes follow the rule of `real`.
template <class Real>
void infer_integer_product(const Real& real, int64_t zero_b, ShapeRule& rule) {
  rule.require_inputs(3, 3, "two factors and the zero point of the first");
  require_bytes(rule, 0, "the first factor");
  require_bytes(rule, 1, "the second factor");
  require_type(rule, 2, rule.type(), "the zero point");
  rule.require_rank(0, 2, kMostAxes, "the first factor");
  rule.require_rank(1, 2, kMostAxes, "the second factor");
  rule.require_rank(2, 0, 0, "the zero point");
  if (double(zero_b) < info(rule.type(1)).lowest || double(zero_b) > info(rule.type(1)).highest)
    invalid("zero_b={} is no value of {}", zero_b, name(rule.type(1)));
  const TensorType a{Type::f32, rule.shape(0)}, b{Type::f32, rule.shape(1)};
  ShapeRule of_reals({&a, &b});
  op_definition(real).infer(real, of_reals);
  rule.conditions() = std::move(of_reals.conditions());
  rule.add_output(Type::s32, std::move(of_reals.outputs()[0].shape));
}

struct IntegerConvDefinition final : OpDefinition<IntegerConvOp> {
  std::string keyword(const IntegerConvOp& /*op*/) const override { return "integer_conv"; }

  void attributes(IntegerConvOp& op, Attributes& keys) const override {
    window_attributes(op.window, keys);
    keys.optional("groups", op.groups, 1);
    keys.optional("zero_b", op.zero_b);
  }

  void infer(const IntegerConvOp& op, ShapeRule& rule) const override {
    infer_integer_product(ConvOp{op.window, op.groups}, op.zero_b, rule);
  }
};

struct IntegerMatmulDefinition final : OpDefinition<IntegerMatmulOp> {
  std::string keyword(const IntegerMatmulOp& /*op*/) const override { return "integer_matmul"; }
  void attributes(IntegerMatmulOp& op, Attributes& keys) const override { keys.optional("zero_b", op.zero_b); }

  void infer(const IntegerMatmulOp& op, ShapeRule& rule) const override {
    infer_integer_product(MatmulOp{}, op.zero_b, rule);
  }
};

struct GroupedMatmulDefinition final : OpDefinition<GroupedMatmulOp> {
  std::string keyword(const GroupedMatmulOp& /*op*/) const override { return "grouped_matmul"; }

  void attributes(GroupedMatmulOp& op, Attributes& keys) const override {
    keys.required("group", op.group);
    keys.optional("bits", op.bits, 4);
    keys.optional("zero", op.zero);
    keys.optional("int8", op.int8);
  }

  void infer(const GroupedMatmulOp& op, ShapeRule& rule) const override {
    rule.require_inputs(3, 4, "a, the codes, the scales and optional offsets");
    rule.require_one_real_type(1);
    if (rule.type() == Type::f64) invalid("a must be f32, f16 or bf16, and not f64");
    rule.require_rank(0, 1, kMostAxes, "a");
    require_type(rule, 1, Type::u8, "the codes");
    rule.require_rank(1, 2, 2, "the codes");
    if (op.bits != 4 && op.bits != 8) invalid("bits={}: expected 4 or 8", op.bits);
    if (op.zero < 0 || op.zero >> op.bits != 0) invalid("zero={} is no code of {} bits", op.zero, op.bits);
    const int64_t n = ShapeRule::fixed(rule.shape(1)[0], "each size of the codes");
    const int64_t k = ShapeRule::fixed(rule.shape(1)[1], "each size of the codes") * 8 / op.bits;
    if (k == 0) invalid("the codes have no columns");
    rule.equal(rule.shape().back(), k, "the last size of a and the number of codes in a row");
    require_group_size(op.group, k);
    const Shape of_groups{n, (k - 1) / op.group + 1};
    for (size_t input = 2; input < rule.count(); ++input) {
      const std::string_view what = input == 2 ? "the scales" : "the offsets";
      require_type(rule, input, Type::f32, what);
      if (rule.shape(input) != of_groups) {
        invalid("with group={}, {} must have the shape [{}], and not [{}]", op.group, what, shape_text(of_groups),
                shape_text(rule.shape(input)));
      }
    }
    Shape shape = rule.shape();
    shape.back() = n;
    rule.add_output(rule.type(), std::move(shape));
  }
};

constexpr QuantizeDefinition kQuantizeDefinition;
constexpr DequantizeDefinition kDequantizeDefinition;
constexpr IntegerConvDefinition kIntegerConvDefinition;
constexpr IntegerMatmulDefinition kIntegerMatmulDefinition;
constexpr GroupedMatmulDefinition kGroupedMatmulDefinition;

}  // namespace

const OpDefinition<QuantizeOp>& op_definition(const QuantizeOp& /*op*/) { return kQuantizeDefinition; }
const OpDefinition<DequantizeOp>& op_definition(const DequantizeOp& /*op*/) { return kDequantizeDefinition; }
const OpDefinition<IntegerConvOp>& op_definition(const IntegerConvOp& /*op*/) { return kIntegerConvDefinition; }
const OpDefinition<IntegerMatmulOp>& op_definition(const IntegerMatmulOp& /*op*/) { return kIntegerMatmulDefinition; }
const OpDefinition<GroupedMatmulOp>& op_definition(const GroupedMatmulOp& /*op*/) { return kGroupedMatmulDefinition; }

}  // namespace hone::impl
