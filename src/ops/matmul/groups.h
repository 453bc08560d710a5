// Weights in groups. Each run of `group` integers down a column of B has a scale, and perhaps an offset:
//
//   weight = scale * (integer - zero_b) + offset
#pragma once

#include "ops/problem.h"
#include "ops/reference_sums.h"

namespace hone::impl {

constexpr int64_t kGroupUnit = 16, kLongestInt8Block = 32;

// With math=int8, each block of so many terms of a row of A may be rounded to multiples of its largest over
// kLargestCode. A block that is not finite becomes NaN, and one below kLeastInBlock, whose inverse might overflow, 0.
inline int64_t int8_block_of(const GemmShape& s) {
  return s.group < s.k && s.group % kLongestInt8Block != 0 ? kGroupUnit : kLongestInt8Block;
}
constexpr float kLargestCode = 127, kLeastInBlock = 0x1p-118F;

void require_group_size(int64_t group, int64_t k);
void validate_groups(Problem& problem);
void compute_grouped_sums(const ReferenceSums& reference);

}  // namespace hone::impl
