// What an operation says so that a graph can be checked: its result by the definition, and the data that suits it.
// The references share nothing with the partitioner or any engine but the formulas of the pointwise functions.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ops/graph/array.h"
#include "ops/graph/op.h"
#include "ops/parallel_for.h"

namespace hone::impl {

struct ReferenceCall {
  std::vector<const Array*> inputs;
  std::span<Array> outputs;  // They have their types and extents, and room for their elements. Not all are empty.
  const SizeValues& sizes;
  const ParallelFor& parallel_for;

  const Array& input(size_t index = 0) const { return *inputs[index]; }
  Array& output() const { return outputs[0]; }
};

// The range from which test data for a tensor should come.
struct DataNeed {
  double low, high;
  bool is_strict = false;  // Whether other data would be an error, and not only a poorer test.

  static DataNeed within(double size) { return {-size, size}; }
};

struct NeedQuery {
  size_t input;                                      // The one that is asked about.
  const std::vector<std::vector<int64_t>>& extents;  // Of all inputs.
  std::optional<DataNeed> of_output;                 // What later operations need.
};

template <class Kind>
class OpReference {
 public:
  // Gives each element of the outputs its value, rounded to their type, and its error.
  virtual void compute(const Kind& op, const ReferenceCall& call) const = 0;
  // Nothing if any data will do.
  virtual std::optional<DataNeed> need(const Kind& op, const NeedQuery& query) const = 0;

 protected:
  ~OpReference() = default;
};

// Each is in the op_reference.cc of the operation's folder.
const OpReference<LiteralOp>& op_reference(const LiteralOp&);
const OpReference<ConvOp>& op_reference(const ConvOp&);
const OpReference<FilterGradientOp>& op_reference(const FilterGradientOp&);
const OpReference<MatmulOp>& op_reference(const MatmulOp&);
const OpReference<AttentionOp>& op_reference(const AttentionOp&);
const OpReference<PointwiseOp>& op_reference(const PointwiseOp&);
const OpReference<PoolOp>& op_reference(const PoolOp&);
const OpReference<GlobalPoolOp>& op_reference(const GlobalPoolOp&);
const OpReference<ResizeOp>& op_reference(const ResizeOp&);
const OpReference<ReduceOp>& op_reference(const ReduceOp&);
const OpReference<SoftmaxOp>& op_reference(const SoftmaxOp&);
const OpReference<LayerNormOp>& op_reference(const LayerNormOp&);
const OpReference<GroupNormOp>& op_reference(const GroupNormOp&);
const OpReference<BatchNormOp>& op_reference(const BatchNormOp&);
const OpReference<ReshapeOp>& op_reference(const ReshapeOp&);
const OpReference<TransposeOp>& op_reference(const TransposeOp&);
const OpReference<BroadcastOp>& op_reference(const BroadcastOp&);
const OpReference<SliceOp>& op_reference(const SliceOp&);
const OpReference<SplitOp>& op_reference(const SplitOp&);
const OpReference<ConcatOp>& op_reference(const ConcatOp&);
const OpReference<PadOp>& op_reference(const PadOp&);
const OpReference<GatherOp>& op_reference(const GatherOp&);
const OpReference<IotaOp>& op_reference(const IotaOp&);
const OpReference<QuantizeOp>& op_reference(const QuantizeOp&);
const OpReference<DequantizeOp>& op_reference(const DequantizeOp&);
const OpReference<IntegerConvOp>& op_reference(const IntegerConvOp&);
const OpReference<IntegerMatmulOp>& op_reference(const IntegerMatmulOp&);
const OpReference<GroupedMatmulOp>& op_reference(const GroupedMatmulOp&);

}  // namespace hone::impl
