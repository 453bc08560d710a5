// Folding the nodes that follow a layer into its problem.
#pragma once

#include <set>

#include "frontends/onnx/layers.h"

namespace hone::impl::onnx_reader {

// Takes batch norms, biases, a residual add and an activation, for as long as nothing else needs the tensors between
// them. The nodes join `folded`, and one that is there already is not taken again.
void fold_followers(const Node& node, Layer& layer, std::set<const Node*>& folded);

}  // namespace hone::impl::onnx_reader
