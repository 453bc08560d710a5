// The problem that a convolution or a product poses by itself.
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
