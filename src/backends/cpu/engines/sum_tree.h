// Adds up the partial sums of neighbouring tasks as they end, with no second round of tasks.
//
// The sums are the leaves of a fixed binary tree, and whichever task completes a pair adds it, so the result does not
// depend on the order of the tasks. A thread mostly runs neighbouring tasks, so most pairs are still in its cache.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/integers.h"

namespace hone::impl::cpu {

// The state of one run. It has a flag for each leaf.
class SumTree {
 public:
  static int64_t bytes(int64_t leaves) { return leaves * int64_t{sizeof(uint32_t)}; }

  SumTree(std::byte* memory, int64_t leaves) : flags_(static_cast<uint32_t*>(std::memset(memory, 0, bytes(leaves)))) {}

  // Reports that the sums of `leaf` are complete, and calls add(to, from) for each pair that this completes. Each range
  // of `leaves` is a tree of its own. True for its one last task, which finds the total at the first leaf.
  template <class Add>
  bool arrive(int64_t leaf, Range leaves, const Add& add) const {
    for (int64_t span = 1; span < leaves.size(); span *= 2) {
      const int64_t left = leaf - (leaf - leaves.begin) % (2 * span), right = left + span;
      if (right >= leaves.end) continue;
      if (std::atomic_ref(flags_[right]).exchange(1, std::memory_order_acq_rel) == 0) return false;
      add(left, right);
    }
    return true;
  }

 private:
  uint32_t* const flags_;
};

}  // namespace hone::impl::cpu
