// Gives each size of a range the choice of its nearest sample, fitted by the cost model. It times and packs nothing.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "plan/selector.h"

namespace hone::impl {

// All that planning a range decides.
struct RangeChoices {
  Problem problem;
  // The problem that engines see. It lacks const=b if no packed format serves every size.
  Problem planned;
  std::optional<PackedFormat> format;
  std::vector<RuntimeSizes> sample_sizes;
  std::vector<Sample> samples;  // Never empty.
  Source source;                // Of the measured ones, or `tag`. It is `neighbour` if they are of an alike problem.
};

std::shared_ptr<const Reshaper> make_reshaper(std::shared_ptr<Context> context, Options options, RangeChoices choices);

// A workspace that will do for all the sizes of a range, given the largest that a few of them need.
size_t with_margin(size_t workspace);

}  // namespace hone::impl
