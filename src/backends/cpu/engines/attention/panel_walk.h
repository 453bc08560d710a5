// A task of `flash` for many queries. Its panels take each block of K and V in turn, while that is in the cache.
//
// It skips the keys that `causal` rules out, and the blocks and ends of blocks that a boolean mask excludes. It does
// not apply a block of an additive mask that is all zeros.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/engines/attention/blocking.h"
#include "backends/cpu/engines/attention/partials.h"
#include "backends/cpu/machine/cache_lines.h"

namespace hone::impl::cpu {

template <class T>
class PanelWalk {
 public:
  // The layout and the blocking must outlive it.
  PanelWalk(const AttentionLayout& layout, const FlashBlocking& blocking, Isa isa);

  int64_t scratch_bytes() const { return regions_.size(); }
  void run(const FlashTask<T>& task) const;

 private:
  struct Panel;
  // What a boolean mask leaves a panel of some keys: none from `count` on, and perhaps `all` of those before.
  struct Included {
    int64_t count;
    bool all;
  };

  static T* at(const FlashTask<T>& task, int64_t region) { return reinterpret_cast<T*>(task.scratch + region); }
  void start(const FlashTask<T>& task, int64_t index, Panel& panel) const;
  void add_keys(const FlashTask<T>& task, Panel& panel, int64_t first, Tokens keys, Tokens values,
                UpcomingTokens& upcoming) const;
  void finish(const FlashTask<T>& task, const Panel& panel) const;

  Range rows_of(Range panels) const;
  // What is read or written after this block of keys, which is the task's last if it reaches `end`.
  UpcomingTokens upcoming_after(const FlashTask<T>& task, Range block, int64_t end) const;
  // Whether an additive mask is 0 for all these keys of the panel.
  bool adds_nothing(const FlashTask<T>& task, const Panel& panel, Range keys) const;
  Included included(const FlashTask<T>& task, const Panel& panel, Range keys) const;
  const T* mask_values(const FlashTask<T>& task, const Panel& panel, Range keys) const;
  Tokens copy_of(const Tokens& tokens, T* to, int64_t pitch) const;
  // Fills some columns of a panel's matrix from as many rows of `type`.
  void transpose_in(const FlashTask<T>& task, Move move, Type type) const;

  const AttentionLayout& layout_;
  const AttentionShape& s_;
  const FlashBlocking& blocking_;
  const PanelKernelSet<T>& set_;
  const Movers& movers_;
  const bool mask_per_query_;
  const int64_t key_pitch_, value_pitch_;  // Of their copies, in bytes.
  Regions regions_;
  int64_t panels_at_, states_at_, state_bytes_, scores_at_, mask_at_, staging_at_, keys_at_, values_at_;
};

}  // namespace hone::impl::cpu
