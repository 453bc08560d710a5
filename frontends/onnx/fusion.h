// Folding the nodes that follow a layer into its problem.
//
// - A batch norm, or a Mul by a constant for each channel, is absorbed by constant real weights. Other weights get
//   scale=1.
// - A batch norm, or an Add of a number for each channel, gives bias=1.
// - An Add or a Sum with a whole tensor gives beta=1. If both operands are layers, the earlier one takes it.
// - An activation comes last. It may be one node, or SiLU, hard swish or GELU as exporters spell them out.
//
// This serves only the list of layers. A whole model is fused by the partitioner.
#pragma once

#include <set>

#include "frontends/onnx/layers.h"

namespace hone::impl::onnx_reader {

// Takes batch norms, biases, a residual add and an activation, for as long as nothing else needs the tensors between
// them. The nodes join `folded`, and one that is there already is not taken again.
void fold_followers(const Node& node, Layer& layer, std::set<const Node*>& folded);

}  // namespace hone::impl::onnx_reader
