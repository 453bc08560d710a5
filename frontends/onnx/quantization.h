// The zero points and scales of a layer.
//
// If each scale is one constant, `alpha` is the product of the inputs' scales, and `out_scale` the inverse of the
// output's. Otherwise the problem gets scale=1, whose vector is the scale of A times that of B, divided by that of D. A
// zero point that varies, by run or by channel, is taken as 0, with a caveat.
#pragma once

#include "frontends/onnx/layers.h"

namespace hone::impl::onnx_reader {

// Those that are inputs of the node. Expects the problem's sizes and types.
void read_quantization(const Node& node, Layer& layer);

// If `operand` comes from DequantizeLinear, notes that for the tensor `id`. `channel_axis` is the operand's axis that
// runs along D's channels, if it has one.
void note_dequantization(const Value& operand, int64_t id, std::optional<int64_t> channel_axis, Layer& layer);

}  // namespace hone::impl::onnx_reader
