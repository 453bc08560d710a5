// The running softmax of single queries, from which their results are written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "backends/cpu/engines/attention/heads.h"
#include "backends/cpu/microkernels/movers.h"

namespace hone::impl::cpu {

// The highest score before any key, as microkernels/attention.h explains.
template <class T>
constexpr T kNoScore = std::numeric_limits<T>::lowest();

// What one split of the keys leaves of each row of a group: its sums, then its highest score and its total.
template <class T>
struct Partials {
  QueryRows<T> sums;
  int64_t features;

  static int64_t pitch_for(int64_t features) { return round_up(features + 2, kCacheLine / sizeof(T)); }
  T& highest(int64_t row) const { return sums[row][features]; }
  T& total(int64_t row) const { return sums[row][features + 1]; }
};

// Divides one query's sums by their total, and writes them to D.
template <class T>
void write_result(const AttentionLayout& layout, const RowKernels<T>& kernels, const Movers& movers, T* sums, T total,
                  std::byte* d) {
  const int64_t features = layout.shape.value_features;
  if (layout.gives_zeros(total)) {
    layout.write_zeros(d);
  } else {
    kernels.scale(features, 1 / total, sums);
    movers.convert({sums, 0, d, 0, 1, features}, kTypeOf<T>, layout.d.type, 0);
  }
}

// One task of `flash`.
template <class T>
struct FlashTask {
  const HeadGroup& group;
  Range panels, keys;
  std::byte* scratch;
  const Partials<T>* partials;  // Null if the task has all the keys, and so writes to D.
  // The task that the same thread is likely to take next, or null. Only its group, panels and keys are set.
  const FlashTask* next = nullptr;
};

}  // namespace hone::impl::cpu
