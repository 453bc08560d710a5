// Complex and quaternion products as real ones.
//
// Each operand has a dimension that is not summed over. Its parts are spread along that one, as if it had `parts` times
// the images, rows or features. The real result then holds the product of every pair of parts.
#pragma once

#include <vector>

#include "backends/cpu/engines/algorithm.h"
#include "backends/cpu/engines/lowering/relayout.h"

namespace hone::impl::cpu {

// The inner problem of a complex or quaternion one, but for its types and layout.
Problem with_parts_apart(const Problem& problem);
// The dimensions that copy A or B of such a problem, as real numbers, into the inner problem's tensor.
std::vector<PairedDim> pair_parts(const Problem& outer, const Problem& inner, int64_t uid);
// Combines the products of parts, which are the inner problem's D, and applies the outer problem's epilogue.
void fold_parts(const Problem& outer, const Problem& inner, const std::byte* products, const Launch& launch,
                const Team& team);

}  // namespace hone::impl::cpu
