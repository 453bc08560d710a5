// The operators that are layers, and which input of each is what.
#pragma once

#include "frontends/onnx/graph.h"

namespace hone::impl::onnx_reader {

// Input 0 is A. The others go by index, and one that the operator lacks has an index that no node reaches.
struct Signature {
  static constexpr size_t kNone = SIZE_MAX;

  bool convolves = false, transposed = false;
  size_t b = 1, bias = kNone, residual = kNone;
  size_t zero_a = kNone, zero_b = kNone, zero_d = kNone;
  size_t scale_a = kNone, scale_b = kNone, scale_d = kNone;
};

// Null if the node is no layer.
const Signature* find_signature(const Node& node);
const Signature& signature_of(const Node& node);

}  // namespace hone::impl::onnx_reader
