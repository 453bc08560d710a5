// Graphs to and from their text. docs/operations.md introduces it, and these are its finer rules:
//
// - `#` starts a comment. The `=` after the names of a line's outputs stands between blanks.
// - A name is defined once, and holds no `=` or control character. One with a blank or a `#` is in double quotes.
// - A list has commas, and one that can hold only numbers may also be written as 3x3. A flag is 0 or 1.
// - One `size` line may name several sizes. A size that is one number is fixed, and `1..` has no upper end.
// - The `shape` of a scalar is empty, and that of a constant is fixed. A size may be 0.
// - `layout=nhwc` stands for the strides that put axis 1 last in memory, and needs three or more axes.
// - Any tensor may be an output, and a graph needs at least one.
#pragma once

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
