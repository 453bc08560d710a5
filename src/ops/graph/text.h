// Graphs to and from their text, which docs/operations.md describes.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/graph/graph.h"

namespace hone::impl {

// Whether the first word, after comments and blank lines, is `graph`.
bool is_graph_text(std::string_view text);
// Lines may come in any order. An error names the line and the operation.
Graph parse_graph(std::string_view text);
// Parsing it gives the same graph, with the same uids.
std::string graph_text(const Graph& graph);

// For builders: these take the parts of one line. `attributes` are its key=value words.

// The keyword may also be `input` or `constant`. Returns the new tensors.
std::vector<TensorId> add_from_text(Graph& graph, std::string_view keyword, std::vector<TensorId> inputs,
                                    std::string_view attributes, std::vector<std::string> names = {});
// Returns the uid.
int64_t add_output_from_text(Graph& graph, TensorId tensor, std::string_view attributes);

}  // namespace hone::impl
