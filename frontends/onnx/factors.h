// The shapes of a Gemm or a MatMul, which differ only in their attributes.
#pragma once

#include "frontends/onnx/graph.h"

namespace hone::impl::onnx_reader {

struct Factors {
  int64_t m = 0, n = 0, k = 0;
  bool transposes_a = false, transposes_b = false;
  Shape batch_a, batch_b, batch;  // The leading axes of A, B and the result, all of one length.
  Shape result;                   // A factor that is a vector adds no axis to it.
};

// Throws if the shapes cannot be multiplied.
Factors factors_of(const Node& node);

}  // namespace hone::impl::onnx_reader
