// One line of a graph's text.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ops/graph/attributes.h"
#include "ops/graph/graph.h"

namespace hone::impl {

struct GraphLine {
  std::string keyword;
  std::vector<std::string> names;       // Of the tensors that it defines.
  std::vector<std::string> attributes;  // Its key=value words.
  int64_t uid = 0;                      // For a port whose attributes give none.
};

// Adds an input, a constant or an operation, and returns the new tensors.
std::vector<TensorId> add_line(Graph& graph, const GraphLine& line, std::vector<TensorId> inputs);
// Returns the uid.
int64_t add_output_line(Graph& graph, const GraphLine& line, TensorId tensor);

// The keys that inputs, constants and outputs have in common: strides, layout and uid.
void port_attributes(PortOptions& options, const Shape& shape, Attributes& keys);

}  // namespace hone::impl
