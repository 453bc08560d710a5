// How the tensors of a large problem repeat those of its miniature. verify/miniature.h explains the method.
#pragma once

#include <cstdint>

namespace hone::impl {

// An axis of length `size` that repeats the `period` indices which the miniature has of it.
struct RepeatedAxis {
  int64_t size = 1, period = 1;

  // For an axis that is not summed over. The period is a prime whose square is at least the size, or else the size.
  static RepeatedAxis shortened(int64_t size);
  // For an axis that the miniature has in full.
  static RepeatedAxis kept(int64_t size) { return {size, size}; }
};

// A dimension of a tensor may count through two axes, such as the groups and the channels of one group.
struct RepeatedDim {
  RepeatedAxis major = {}, minor = {};
};

// These are Tensor's kOuter, kRow and channels. The miniature has the other dimensions in full.
struct Repetition {
  RepeatedDim outer, row, channel;
};

struct Repetitions {
  Repetition a, b, d;
  Repetition groups = {};  // Of the scales and the offsets of grouped weights.
};

}  // namespace hone::impl
