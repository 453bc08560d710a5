// Decides whether an output is as near to the reference as hone promises.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "engine/memory_kernels.h"

namespace hone::impl {

struct Verdict {
  std::string fault;     // Empty if the output is right.
  double error = 0;      // The relative L2 error.
  bool certain = false;  // Whether the fault cannot be the work of a kernel that ran earlier.

  bool right() const { return fault.empty(); }
};

enum class Match {
  exact,     // The values are equal.
  bounded,   // They are within the documented bound, and NaN and infinity are where they should be and nowhere else.
  nan_kept,  // No NaN has become a number.
};

// Whether the device's memory kernels are to compare such a tensor.
bool compares_in_place(const Device& device, const Tensor& tensor);

// What one output must meet.
class Criteria {
 public:
  // `magnitude` is the size of a typical output before its activation. An output whose terms cancel is allowed the
  // error of a typical one. `notes` are the candidate's.
  Criteria(const Problem& problem, int64_t uid, Match match, double magnitude, Notes notes = 0);

  // Both buffers span the tensor, and start with the same bytes in its gaps.
  Verdict judge(const std::byte* got, const std::byte* wanted, const Device& device) const;
  // Gives the same verdict on buffers in the memory of a device that compares_in_place().
  Verdict judge_in_place(Address got, Address wanted, const Device& device) const;

 private:
  // `got` and `wanted` are the first values that are too far apart, if any are.
  Verdict verdict_on(const Differences& found, double got, double wanted) const;

  const Tensor tensor_;
  const std::string name_;
  double magnitude_, bound_, rounding_, step_;
  Allowance allowance_;
};

}  // namespace hone::impl
