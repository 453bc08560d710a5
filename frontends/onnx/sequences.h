// Following tensors through sequences and optionals. ONNX's types give all items of a sequence one shape, and no count.
#pragma once

#include "frontends/onnx/graph.h"

namespace hone::impl::onnx_reader {

// Gives the node's output its items, or makes it the item that it is taken from. Does nothing to other operators, or
// if the items of the input are not known.
void follow_items(const Node& node);

}  // namespace hone::impl::onnx_reader
