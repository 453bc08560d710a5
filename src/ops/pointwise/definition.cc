// The text and the shape rule of the pointwise operations.
#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

// For each kind of pointwise operation: its keyword, and the type of its result once its inputs are checked.
std::string pointwise_keyword(Function function) { return std::string(info(function).name); }
std::string pointwise_keyword(const Pointwise& activation) { return activation.text(); }
std::string pointwise_keyword(Select /*select*/) { return "select"; }
std::string pointwise_keyword(Cast /*cast*/) { return "cast"; }

Type pointwise_result(Function function, const ShapeRule& rule) {
  const FunctionInfo& row = info(function);
  rule.require_inputs(row.arity, row.arity, row.arity == 1 ? "x" : "x and y");
  rule.require_one_type();
  const bool is_boolean = rule.type() == Type::boolean;
  if (row.signature == Signature::reals) rule.require_one_real_type();
  if (row.signature == Signature::numbers && is_boolean) invalid("it takes numbers, not bool");
  if (row.signature == Signature::logic && !is_boolean) invalid("it takes bool, not {}", name(rule.type()));
  return row.signature == Signature::comparison ? Type::boolean : rule.type();
}

Type pointwise_result(const Pointwise& /*activation*/, const ShapeRule& rule) {
  rule.require_one_input();
  rule.require_one_real_type();
  return rule.type();
}

Type pointwise_result(Select /*select*/, const ShapeRule& rule) {
  rule.require_inputs(3, 3, "a condition, x and y");
  if (rule.type() != Type::boolean) invalid("the condition must be bool, not {}", name(rule.type()));
  rule.require_one_type(1);
  return rule.type(1);
}

Type pointwise_result(Cast cast, const ShapeRule& rule) {
  rule.require_one_input();
  return cast.to;
}

struct PointwiseOpDefinition final : OpDefinition<PointwiseOp> {
  std::vector<PointwiseOp> forms() const override {
    std::vector<PointwiseOp> all{{Select{}}, {Cast{Type::f32}}};
    for (size_t i = 0; i < kFunctions.size(); ++i) all.push_back({static_cast<Function>(i)});
    for (size_t i = 0; i < pointwise_names().size(); ++i) all.push_back({Pointwise(static_cast<Activation>(i))});
    return all;
  }
  std::string keyword(const PointwiseOp& op) const override {
    return std::visit([](const auto& function) { return pointwise_keyword(function); }, op.function);
  }
  void attributes(PointwiseOp& op, Attributes& keys) const override {
    if (auto* cast = std::get_if<Cast>(&op.function)) keys.required("dtype", cast->to);
  }

  void infer(const PointwiseOp& op, ShapeRule& rule) const override {
    const Type type = std::visit([&](const auto& function) { return pointwise_result(function, rule); }, op.function);
    Shape shape = rule.shape();
    for (size_t input = 1; input < rule.count(); ++input) shape = rule.broadcast(shape, rule.shape(input));
    rule.add_output(type, std::move(shape));
  }
};

constexpr PointwiseOpDefinition kPointwiseOpDefinition;

}  // namespace

const OpDefinition<PointwiseOp>& op_definition(const PointwiseOp& /*op*/) { return kPointwiseOpDefinition; }

}  // namespace hone::impl
