// How the filter of a convolution moves over its input.
#pragma once

#include "frontends/onnx/graph.h"

namespace hone::impl::onnx_reader {

// The lists have an entry for each spatial axis. As in a problem, a transposed convolution is told by the forward one
// that it undoes: its result has the sizes `in`.
struct Window {
  int64_t n = 0, c = 0, k = 0, groups = 1;
  Shape in, out, filter, stride, dilation, pad, pad_end;
};

// Throws if the node's attributes and shapes contradict each other.
Window convolution_window(const Node& node);

}  // namespace hone::impl::onnx_reader
