// oneDNN's format tags and strides, in lower case, as hone's layouts.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "ops/problem.h"

namespace hone::impl::lists {

// Whether the choice is left to the library.
bool is_any(std::string_view tag);
// Nothing if hone lacks it.
std::optional<Layout> layout_of(std::string_view tag);

struct MatrixLayout {
  Order order = Order::row;
  int64_t leading = kDense, batch_stride = kDense;
};

// For a batch of matrices of these sizes. `strides`, as in 24x6x1, replace the tag. Nothing if hone lacks the layout.
std::optional<MatrixLayout> matrix_layout(std::span<const int64_t> sizes, std::string_view tag,
                                          std::string_view strides);
// For a tensor of ip, as a matrix whose rows are its first axis.
Order flattened_order(std::string_view tag);

}  // namespace hone::impl::lists
