// A nest of loops over several tensors at once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/integers.h"
#include "engine/primitive.h"

namespace hone::impl::cpu::primitives {

// Tensors are numbered by their uids, so the output is the first.
constexpr size_t kMostTensors = 1 + MapStep::kMostInputs;
using Pointers = std::array<std::byte*, kMostTensors>;

struct Loop {
  int64_t extent = 1;
  std::array<int64_t, kMostTensors> strides{};  // In bytes.

  // Whether this loop goes on, in every tensor, where `inner` ends.
  bool continues(const Loop& inner) const;
  // The loop over blocks of `size` steps.
  Loop in_blocks(int64_t size) const;
};

// The innermost loop comes first.
using Nest = std::vector<Loop>;

// The loops over some axes of tensor `leader`, in the order of its memory, and as few as there can be. A tensor that
// lacks an axis has a stride of 0 there.
Nest nest_of(const Primitive& primitive, Range axes, size_t leader);
int64_t steps_of(const Nest& nest);
// Removes a loop. Where there is none, the result has one step.
Loop take_loop(Nest& nest, size_t index);
// The loop that is to give the rows of a block: the innermost that makes the block worth a call, or else the longest.
size_t loop_for_rows(const Nest& nest, int64_t columns);
// The size of blocks, at most `most`, that cut `extent` evenly into a multiple of `shares` where it is long enough.
int64_t block_size(int64_t extent, int64_t most, int64_t multiple = 1, int64_t shares = 1);

// A place in a nest that has steps.
class Cursor {
 public:
  Cursor(const Nest& nest, const Pointers& origins, int64_t step) : nest_(nest), at_(origins) {
    for (size_t loop = 0; step != 0 && loop < nest.size(); ++loop) {
      move(loop, step % nest[loop].extent);
      step /= nest[loop].extent;
    }
  }

  const Pointers& at() const { return at_; }
  int64_t index(size_t loop) const { return indices_[loop]; }

  void advance() {
    for (size_t loop = 0; loop < nest_.size(); ++loop) {
      if (indices_[loop] + 1 < nest_[loop].extent) return move(loop, 1);
      if (indices_[loop] != 0) move(loop, -indices_[loop]);
    }
  }

 private:
  // Nine axes, and two that stand in for missing ones.
  static constexpr size_t kDeepest = 11;

  void move(size_t loop, int64_t steps) {
    indices_[loop] += steps;
    for (size_t tensor = 0; tensor < kMostTensors; ++tensor) at_[tensor] += steps * nest_[loop].strides[tensor];
  }

  const Nest& nest_;
  Pointers at_;
  std::array<int64_t, kDeepest> indices_{};
};

}  // namespace hone::impl::cpu::primitives
