// The zero points and scales of a layer.
#pragma once

#include "frontends/onnx/layers.h"

namespace hone::impl::onnx_reader {

// Those that are inputs of the node. Expects the problem's sizes and types.
void read_quantization(const Node& node, Layer& layer);

// If `operand` comes from DequantizeLinear, notes that for the tensor `id`. `channel_axis` is the operand's axis that
// runs along D's channels, if it has one.
void note_dequantization(const Value& operand, int64_t id, std::optional<int64_t> channel_axis, Layer& layer);

// The shortest decimal that is the same single-precision number: 0.35 rather than 0.3499999940395355.
double shortened(double number);

}  // namespace hone::impl::onnx_reader
