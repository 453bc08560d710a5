// The problem that a convolution or a product poses by itself.
//
// signatures.cc lists the operators that are layers.
// - A convolution gets the layout nhwc, to which a runtime would convert the model. ConvTranspose is dir=dgrad.
// - A transposed factor of a product is `col`. A Gemm's C of one row is the bias, and any other is `beta`.
// - A MatMul of [2, 3, m, k] and [k, n] has 6m rows. With [2, 3, k, n] as B it has batch=6.
//   One of [2, 1, m, k] and [1, 3, k, n] has batch=3 stride_a=0 count=2.
// - B is const=b if it is the same on every run, also where it is computed from weights.
// - A layer between DequantizeLinear nodes stays real, with a caveat.
#pragma once

#include "frontends/onnx/graph.h"
#include "frontends/onnx/terms.h"
#include "ops/problem.h"

namespace hone::impl::onnx_reader {

struct Layer {
  Problem problem;                   // Not yet validated.
  std::vector<std::string> caveats;  // Where the problem differs from the node.
  LayerTerms terms;
  bool has_channels_second = false;  // In the node's result. Otherwise they are last.
  bool is_closed = false;            // Its result is activated, quantised or in integers, so it folds in no more.
  bool pads_by_size = false;         // It works out its padding from the size of its input, as auto_pad=SAME does.

  // Notes a difference that keeps the problem from giving the node's result, unless the user sets `key`.
  void differs(const std::string& key, const std::string& caveat);
  void take_bias(const Value& bias);
  void take_residual(const Value& residual, double beta);
};

bool is_layer(const Node& node);
// Whether an operator of this name convolves or multiplies matrices, be it a layer or not.
bool holds_products(std::string_view op);

// Gives a layer's output the type and the shape that its problem has.
void infer_layer(const Node& node);
// Throws Status::unsupported if no problem can stand for the node, and Status::invalid if the node has no meaning.
Layer layer_of(const Node& node);

}  // namespace hone::impl::onnx_reader
