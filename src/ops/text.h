// Problems to and from their one-line text.
#pragma once

#include <complex>
#include <string>
#include <string_view>

#include "base/words.h"
#include "ops/problem.h"

namespace hone::impl {

// The words with which a problem's text can begin, in the order of Operation.
Names operation_names();

Problem parse_problem(std::string_view text);

// Keys in a fixed order, defaults left out, without `name` and `count`.
std::string canonical_text(const Problem& problem);
// The canonical text with `name` and `count`.
std::string labelled_text(const Problem& problem);
// The problem's key in the store: the canonical text, with each scalar written as 0, 1 or `other`.
std::string key_text(const Problem& problem);

// "56x56": the last `rank` sizes.
std::string extents_text(const Spatial& sizes, int rank);
std::string scalar_text(std::complex<double> value);

}  // namespace hone::impl
