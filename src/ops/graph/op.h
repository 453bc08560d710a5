// Any operation of a graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>

#include "ops/attention/op.h"
#include "ops/conv/op.h"
#include "ops/gather/op.h"
#include "ops/iota/op.h"
#include "ops/layout/op.h"
#include "ops/literal/op.h"
#include "ops/matmul/op.h"
#include "ops/norm/op.h"
#include "ops/pointwise/op.h"
#include "ops/pool/op.h"
#include "ops/quantized/op.h"
#include "ops/reduce/op.h"
#include "ops/resize/op.h"
#include "ops/softmax/op.h"

namespace hone::impl {

// An axis that is negative counts from the end. Code that must know every operation visits this variant, so one that it
// has missed fails to compile.
using Op = std::variant<LiteralOp, ConvOp, FilterGradientOp, MatmulOp, AttentionOp, PointwiseOp, PoolOp, GlobalPoolOp,
                        ResizeOp, ReduceOp, SoftmaxOp, LayerNormOp, GroupNormOp, BatchNormOp, ReshapeOp, TransposeOp,
                        BroadcastOp, SliceOp, SplitOp, ConcatOp, PadOp, GatherOp, IotaOp, QuantizeOp, DequantizeOp,
                        IntegerConvOp, IntegerMatmulOp, GroupedMatmulOp>;

// The word that names it in a graph's text, such as "conv", "relu" or "max_pool".
std::string keyword_of(const Op& op);

// An axis that the shape rule has accepted, counted from the start.
constexpr size_t axis_index(int64_t axis, size_t rank) { return size_t(axis < 0 ? axis + int64_t(rank) : axis); }

}  // namespace hone::impl
