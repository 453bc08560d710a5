// Decides whether an output is as near to the reference as hone promises.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "engine/device.h"

namespace hone::impl {

struct Verdict {
  std::string fault;  // Empty if the output is right.
  double error = 0;   // The relative L2 error.

  bool right() const { return fault.empty(); }
};

enum class Match {
  exact,     // The values are equal.
  bounded,   // They are within the documented bound, and NaN and infinity are where they should be and nowhere else.
  nan_kept,  // No NaN has become a number.
};

// Both buffers span the tensor, and start with the same bytes in its gaps.
// `magnitude` is the size of a typical output before its activation. An output whose terms cancel is allowed the error
// of a typical one.
Verdict compare(const Problem& problem, int64_t uid, const std::byte* got, const std::byte* wanted, Match match,
                double magnitude, const Device& device);

}  // namespace hone::impl
