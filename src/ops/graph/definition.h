// What an operation says about itself so that a graph can hold it: its text and its shape rule.
#pragma once

#include <string>
#include <vector>

#include "ops/graph/attributes.h"
#include "ops/graph/op.h"
#include "ops/graph/shape_rule.h"

namespace hone::impl {

template <class Kind>
class OpDefinition {
 public:
  // One operation for each keyword, with the attributes that the keyword implies.
  virtual std::vector<Kind> forms() const { return {Kind{}}; }
  virtual std::string keyword(const Kind& op) const = 0;
  // Names each attribute once, for both reading and writing.
  virtual void attributes(Kind& op, Attributes& keys) const = 0;
  // Checks the attributes and the inputs, and gives the rule each output.
  virtual void infer(const Kind& op, ShapeRule& rule) const = 0;

 protected:
  ~OpDefinition() = default;
};

// Each is in the definition.cc of the operation's folder.
const OpDefinition<LiteralOp>& op_definition(const LiteralOp&);
const OpDefinition<ConvOp>& op_definition(const ConvOp&);
const OpDefinition<FilterGradientOp>& op_definition(const FilterGradientOp&);
const OpDefinition<MatmulOp>& op_definition(const MatmulOp&);
const OpDefinition<AttentionOp>& op_definition(const AttentionOp&);
const OpDefinition<PointwiseOp>& op_definition(const PointwiseOp&);
const OpDefinition<PoolOp>& op_definition(const PoolOp&);
const OpDefinition<GlobalPoolOp>& op_definition(const GlobalPoolOp&);
const OpDefinition<ResizeOp>& op_definition(const ResizeOp&);
const OpDefinition<ReduceOp>& op_definition(const ReduceOp&);
const OpDefinition<SoftmaxOp>& op_definition(const SoftmaxOp&);
const OpDefinition<LayerNormOp>& op_definition(const LayerNormOp&);
const OpDefinition<GroupNormOp>& op_definition(const GroupNormOp&);
const OpDefinition<BatchNormOp>& op_definition(const BatchNormOp&);
const OpDefinition<ReshapeOp>& op_definition(const ReshapeOp&);
const OpDefinition<TransposeOp>& op_definition(const TransposeOp&);
const OpDefinition<BroadcastOp>& op_definition(const BroadcastOp&);
const OpDefinition<SliceOp>& op_definition(const SliceOp&);
const OpDefinition<SplitOp>& op_definition(const SplitOp&);
const OpDefinition<ConcatOp>& op_definition(const ConcatOp&);
const OpDefinition<PadOp>& op_definition(const PadOp&);
const OpDefinition<GatherOp>& op_definition(const GatherOp&);
const OpDefinition<IotaOp>& op_definition(const IotaOp&);
const OpDefinition<QuantizeOp>& op_definition(const QuantizeOp&);
const OpDefinition<DequantizeOp>& op_definition(const DequantizeOp&);
const OpDefinition<IntegerConvOp>& op_definition(const IntegerConvOp&);
const OpDefinition<IntegerMatmulOp>& op_definition(const IntegerMatmulOp&);
const OpDefinition<GroupedMatmulOp>& op_definition(const GroupedMatmulOp&);

// The operation that a keyword names, before its attributes are read. Throws, with a suggestion, if there is none.
Op op_named(std::string_view keyword);
// Every keyword of an operation. An activation's is without parameters.
Names op_keywords();
void visit_attributes(Op& op, Attributes& keys);

}  // namespace hone::impl
