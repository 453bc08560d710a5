// The sizes of a range that stand for all the others.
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
