// The sizes of a range that stand for all the others.
//
// The samples of m=1..512 are 1, 5, 23, 108 and 512, and the one two thirds of the way up is the pivot. An open range
// has these samples, as far as they lie within it:
//
//   m        1, 8, 32, 128 and 512. The pivot is 128.
//   tokens   The same for queries and keys, but the single query has 128 keys.
//   in       The pivot is a side that is usual for the layer's channels. The others are its half and its double.
//   a batch  The pivot is the lower end. The other sample is eight times that.
#pragma once

#include <vector>

#include "engine/device.h"

namespace hone::impl {

struct RangeSizes {
  RangeSizes(const Problem& ranged, const Device& device);

  // Those that tuning measures, the smallest first. All ranges rise together, in equal ratios. They stop short of
  // sizes that are so large that timing them would be slow, and would show nothing new. Those of an open range are
  // the sizes that programs mostly run.
  std::vector<RuntimeSizes> samples;
  // The sample whose search is free to choose the format of the constants.
  RuntimeSizes pivot;
  // A format that both ends of the ranges can read serves every size between them. Empty sizes read none.
  std::array<RuntimeSizes, 2> ends;
};

}  // namespace hone::impl
