// Reading and making the elements of small tensors by their indices.
#pragma once

#include <functional>

#include "frontends/onnx/graph.h"

namespace hone::impl::onnx_reader {

// The elements of a tensor in order, each from its index on every axis.
Numbers tabulate(const Shape& shape, const std::function<double(const Shape&)>& element);

// The offset of an element. Each index is taken modulo the size of its axis, and extra leading indices are ignored, so
// the function also serves Expand, Tile and broadcasting.
int64_t offset_in(const Shape& shape, const Shape& index);
double element_of(const Node& node, size_t input, const Shape& index);

// The elements of an output of an operator that only moves elements, such as Gather. Nothing for any other operator.
std::optional<Numbers> moved_elements(const Node& node, size_t output);

}  // namespace hone::impl::onnx_reader
