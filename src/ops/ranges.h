// Problems whose batch, rows or image sizes are ranges, such as `gemm m=1..512 n=768 k=768`.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/words.h"
#include "graph/size.h"
#include "ops/problem.h"

namespace hone::impl {

// For a problem with ranges, these are the upper ends, or what stands in for those that are open.
RuntimeSizes runtime_sizes(const Problem& problem);
// The same, but with kOpenEnd for an open end.
RuntimeSizes upper_ends(const Problem& problem);
bool has_open_end(const Problem& problem);
// The problem without ranges that has these sizes. Throws if it is not valid.
Problem at_sizes(Problem problem, const RuntimeSizes& sizes);
// `given` has the upper ends, which may be kOpenEnd, and is not validated yet. Throws unless the problem is valid at
// both ends, with one constant for all sizes. If the ends are equal, the result has no ranges.
Problem with_ranges(const Problem& given, const RuntimeSizes& least);
// Whether every size of `inner` is one of `outer`. Neither need have ranges.
bool covers(const Problem& outer, const Problem& inner);

// As size_text(), for a problem's batch, and for each of its last `rank` axes, joined by x.
std::string batch_text(const Problem& problem);
std::string axes_text(const Problem& problem, int rank);
// "m=37", "n=4 in=40x56": the words for those sizes of `sized` that are ranges in `ranged`.
std::string sizes_text(const Problem& ranged, const Problem& sized);
// The inverse. Throws if a range has no size, or a size lies outside its range.
RuntimeSizes parse_sizes(const Problem& ranged, std::string_view text);

// The key of the batch, and that of the other sizes.
std::array<std::string_view, 2> runtime_keys(const Problem& problem);
// How many axes the second of those keys gives.
int runtime_rank(const Problem& problem);
// Whether both have a constant B of one layout, and use its elements in the same way.
bool same_constant(const Problem& one, const Problem& other);

// How unlike two sizes are: about the logarithm of the ratio of their work, and more if their proportions differ.
double distance(const RuntimeSizes& one, const RuntimeSizes& other);

}  // namespace hone::impl
