// A task of `flash` for a few queries, as in decoding. All the heads of a group take each block of K and V together,
// from where it lies, so that it comes from memory once.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cpu/engines/attention/blocking.h"
#include "backends/cpu/engines/attention/partials.h"
#include "backends/cpu/machine/cache_lines.h"

namespace hone::impl::cpu {

// Applies the mask and `causal` to one query's scores of these keys.
template <class T>
void mask_row(const AttentionShape& shape, const RowKernels<T>& kernels, const HeadGroup& group, QueryPlace place,
              Range keys, T* scores) {
  const int64_t seen = shape.causal ? std::clamp<int64_t>(place.query + 1 - keys.begin, 0, keys.size()) : keys.size();
  if (shape.mask != MaskKind::none) kernels.mask(shape.mask, group.mask(place, keys.begin), seen, scores);
  std::fill(scores + seen, scores + keys.size(), -std::numeric_limits<T>::infinity());
}

template <class T>
class RowWalk {
 public:
  RowWalk(const AttentionLayout& layout, const FlashBlocking& blocking, Isa isa)
      : layout_(layout),
        kernels_(row_kernels<T>(isa, layout.k.type)),
        movers_(movers(isa)),
        prefetch_(blocking.prefetch),
        key_block_(blocking.key_block),
        rows_(blocking.most_panels()),
        query_pitch_(round_up(layout.shape.features, blocking.lanes)),
        sum_pitch_(round_up(layout.shape.value_features, blocking.lanes)),
        score_pitch_(round_up(key_block_, blocking.lanes)) {}

  int64_t scratch_bytes() const { return rows_ * (query_pitch_ + sum_pitch_ + score_pitch_ + 3) * sizeof(T); }

  void run(const FlashTask<T>& task) const {
    const AttentionShape& s = layout_.shape;
    const HeadGroup& group = task.group;
    const Range rows = task.panels;
    const QueryRows<T> queries{reinterpret_cast<T*>(task.scratch), query_pitch_}, sums{queries[rows_], sum_pitch_},
        scores{sums[rows_], score_pitch_};
    T *const highest = scores[rows_], *const totals = highest + rows_, *const factors = totals + rows_;
    std::fill(queries.data, scores.data, 0);
    group.for_each_row(rows, [&](QueryPlace place, int64_t r) {
      movers_.convert({group.q(place), 0, queries[r], 0, 1, s.features}, layout_.q.type, kTypeOf<T>, 0);
      kernels_.scale(s.features, T(s.scale), queries[r]);
      highest[r] = kNoScore<T>;
      totals[r] = 0;
    });
    for (int64_t first = task.keys.begin; first < task.keys.end; first += key_block_) {
      const Range keys{first, std::min(task.keys.end, first + key_block_)};
      kernels_.score(group.keys(keys), prefetch_ != FlashPrefetch::none ? group.values(keys) : Tokens{}, rows.size(),
                     queries, scores);
      group.for_each_row(rows, [&](QueryPlace place, int64_t r) {
        mask_row(s, kernels_, group, place, keys, scores[r]);
        factors[r] = kernels_.weigh(keys.size(), scores[r], highest[r], totals[r]);
      });
      const Tokens next = prefetch_ == FlashPrefetch::both && keys.end < task.keys.end
                              ? group.keys({keys.end, task.keys.end})
                              : Tokens{};
      kernels_.gather(group.values(keys), next, rows.size(), scores, factors, sums);
    }
    group.for_each_row(rows, [&](QueryPlace place, int64_t r) {
      if (task.partials == nullptr) return write_result(layout_, kernels_, movers_, sums[r], totals[r], group.d(place));
      std::copy_n(sums[r], s.value_features, task.partials->sums[rows.begin + r]);
      task.partials->highest(rows.begin + r) = highest[r];
      task.partials->total(rows.begin + r) = totals[r];
    });
  }

 private:
  const AttentionLayout& layout_;
  const RowKernels<T>& kernels_;
  const Movers& movers_;
  const FlashPrefetch prefetch_;
  const int64_t key_block_, rows_, query_pitch_, sum_pitch_, score_pitch_;
};

}  // namespace hone::impl::cpu
