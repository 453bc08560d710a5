#include "backends/cpu/engines/attention/panel_walk.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

namespace hone::impl::cpu {
namespace {

constexpr int64_t kMostPanelQueries = 64;

bool are_zeros(const std::byte* bytes, int64_t count) {
  return count == 0 || (bytes[0] == std::byte{0} && std::memcmp(bytes, bytes + 1, count - 1) == 0);
}

}  // namespace

template <class T>
struct PanelWalk<T>::Panel {
  const PanelKernels<T>* kernels;
  Range rows;
  int64_t nr;
  // All its queries see the keys before the first of these, and none sees those from the second on.
  int64_t seen_by_all, seen_by_any;
  bool has_sums;
  T *queries, *sums, *highest, *totals;
};

template <class T>
PanelWalk<T>::PanelWalk(const AttentionLayout& layout, const FlashBlocking& blocking, Isa isa)
    : layout_(layout),
      s_(layout.shape),
      blocking_(blocking),
      set_(panel_kernels<T>(isa)),
      movers_(movers(isa)),
      mask_per_query_(layout.mask.token != 0 || (layout.mask.head != 0 && s_.group() > 1)),
      key_pitch_(spread_bytes(s_.features * sizeof(T))),
      value_pitch_(spread_bytes(s_.value_features * sizeof(T))) {
  const int64_t row_bytes = blocking.widest_panel() * blocking.lanes * sizeof(T), keys = blocking.key_block;
  state_bytes_ = round_up((s_.features + s_.value_features + 2) * row_bytes, kCacheLine);
  panels_at_ = regions_.add(blocking.most_panels() * sizeof(Panel));
  states_at_ = regions_.add(blocking.most_panels() * state_bytes_);
  scores_at_ = regions_.add(keys * row_bytes);
  mask_at_ = regions_.add(s_.mask == MaskKind::none ? 0 : keys * row_bytes);
  staging_at_ = regions_.add(std::max({s_.features, s_.value_features, keys}) * row_bytes);
  keys_at_ = regions_.add(blocking.copies ? keys * key_pitch_ : 0);
  values_at_ = regions_.add(blocking.copies ? keys * value_pitch_ : 0);
}

template <class T>
void PanelWalk<T>::run(const FlashTask<T>& task) const {
  const std::span panels(reinterpret_cast<Panel*>(task.scratch + panels_at_), task.panels.size());
  int64_t end = 0;
  for (int64_t i = 0; i < std::ssize(panels); ++i) {
    start(task, i, panels[i]);
    end = std::max(end, std::min(task.keys.end, panels[i].seen_by_any));
  }
  for (int64_t first = task.keys.begin; first < end; first += blocking_.key_block) {
    const Range block{first, std::min(end, first + blocking_.key_block)};
    Tokens keys = task.group.keys(block), values = task.group.values(block);
    if (blocking_.copies) {
      keys = copy_of(keys, at(task, keys_at_), key_pitch_);
      values = copy_of(values, at(task, values_at_), value_pitch_);
    }
    UpcomingTokens upcoming = upcoming_after(task, block, end);
    for (Panel& panel : panels) {
      const int64_t count = std::min(block.end, panel.seen_by_any) - first;
      if (count > 0) add_keys(task, panel, first, keys.part(0, count), values.part(0, count), upcoming);
    }
  }
  for (const Panel& panel : panels) finish(task, panel);
}

template <class T>
Range PanelWalk<T>::rows_of(Range panels) const {
  return {blocking_.units_of(panels.begin).begin * set_.lanes,
          std::min(blocking_.rows, blocking_.units_of(panels.end - 1).end * set_.lanes)};
}

template <class T>
UpcomingTokens PanelWalk<T>::upcoming_after(const FlashTask<T>& task, Range block, int64_t end) const {
  UpcomingTokens upcoming;
  const auto add = [&](const Tokens& tokens) {
    upcoming.add({tokens.data, tokens.pitch, tokens.count, tokens.features * layout_.k.element});
  };
  const bool is_last = block.end == end;
  const FlashTask<T>* const later = is_last ? task.next : &task;
  // Values that are read in place are needed only once the first panel has scored their keys.
  if (!blocking_.copies) add(task.group.values(block));
  // Of rows that belong to several heads, only the first head's are prefetched.
  const auto first_run_of = [&](const FlashTask<T>& some) {
    const Range rows = rows_of(some.panels);
    const QueryPlace place = some.group.place_of(rows.begin);
    return std::pair(place, std::min(rows.size(), s_.queries - place.query));
  };
  if (is_last && task.partials == nullptr) {
    const auto [place, count] = first_run_of(task);
    upcoming.add({task.group.d(place), layout_.d.token, count, s_.value_features * layout_.d.element, true});
  }
  if (later == nullptr) return upcoming;
  const auto [place, count] = first_run_of(*later);
  if (is_last) add({later->group.q(place), layout_.q.token, count, s_.features});
  const int64_t first = is_last ? later->keys.begin : block.end;
  const Range next{first, std::min(later->keys.end, first + blocking_.key_block)};
  add(later->group.keys(next));
  if (blocking_.copies) add(later->group.values(next));
  // A bias for each head is cold, as weights are. If one block has all the keys, its rows are one piece of memory.
  constexpr int64_t kPiece = 4 * kCacheLine;
  if (s_.mask_heads && next.size() == s_.keys)
    upcoming.add({later->group.mask(place, 0), kPiece, ceil_div(count * layout_.mask.token, kPiece), kPiece});
  return upcoming;
}

template <class T>
Tokens PanelWalk<T>::copy_of(const Tokens& tokens, T* to, int64_t pitch) const {
  if (layout_.k.type == kTypeOf<T>) {
    movers_.copy({tokens.data, tokens.pitch, to, pitch, tokens.count, tokens.features * int64_t{sizeof(T)}});
  } else {
    movers_.convert({tokens.data, tokens.pitch, to, pitch, tokens.count, tokens.features}, layout_.k.type, kTypeOf<T>,
                    0);
  }
  return {reinterpret_cast<const std::byte*>(to), pitch, tokens.count, tokens.features};
}

template <class T>
void PanelWalk<T>::transpose_in(const FlashTask<T>& task, Move move, Type type) const {
  if (type != kTypeOf<T>) {
    const int64_t pitch = move.columns * sizeof(T);
    movers_.convert({move.from, move.from_pitch, at(task, staging_at_), pitch, move.rows, move.columns}, type,
                    kTypeOf<T>, 0);
    move.from = at(task, staging_at_);
    move.from_pitch = pitch;
  }
  movers_.transpose(move, sizeof(T));
}

template <class T>
void PanelWalk<T>::start(const FlashTask<T>& task, int64_t index, Panel& panel) const {
  const Range units = blocking_.units_of(task.panels.begin + index);
  const int64_t nr = units.size() * set_.lanes;
  T* const queries = at(task, states_at_ + index * state_bytes_);
  T *const sums = queries + s_.features * nr, *const highest = sums + s_.value_features * nr;
  panel = {.kernels = &set_.by_vectors[units.size() - 1],
           .rows = rows_of({task.panels.begin + index, task.panels.begin + index + 1}),
           .nr = nr,
           .seen_by_all = s_.keys,
           .seen_by_any = s_.causal ? 0 : s_.keys,
           .has_sums = false,
           .queries = queries,
           .sums = sums,
           .highest = highest,
           .totals = highest + nr};
  // The lanes without a query are computed too, and stale subnormal numbers there would be slow.
  if (panel.rows.size() < nr) std::fill(queries, sums, 0);
  task.group.for_each_run(panel.rows, [&](QueryPlace place, int64_t column, int64_t count) {
    transpose_in(task,
                 {task.group.q(place), layout_.q.token, queries + column, nr * int64_t{sizeof(T)}, count, s_.features},
                 layout_.q.type);
    if (!s_.causal) return;
    panel.seen_by_all = std::min(panel.seen_by_all, place.query + 1);
    panel.seen_by_any = std::max(panel.seen_by_any, place.query + count);
  });
  std::fill_n(panel.totals, nr, T(s_.scale));
  panel.kernels->scale(s_.features, panel.totals, queries);
  std::fill_n(panel.totals, nr, 0);
  std::fill_n(highest, nr, kNoScore<T>);
}

template <class T>
bool PanelWalk<T>::adds_nothing(const FlashTask<T>& task, const Panel& panel, Range keys) const {
  bool all = true;
  const Range rows{panel.rows.begin, mask_per_query_ ? panel.rows.end : panel.rows.begin + 1};
  task.group.for_each_row(rows, [&](QueryPlace place, int64_t /*index*/) {
    all = all && are_zeros(task.group.mask(place, keys.begin), keys.size() * layout_.mask.element);
  });
  return all;
}

template <class T>
auto PanelWalk<T>::included(const FlashTask<T>& task, const Panel& panel, Range keys) const -> Included {
  int64_t count = 0, first_excluded = keys.size();
  const Range rows{panel.rows.begin, mask_per_query_ ? panel.rows.end : panel.rows.begin + 1};
  task.group.for_each_row(rows, [&](QueryPlace place, int64_t /*index*/) {
    const std::byte* row = task.group.mask(place, keys.begin);
    if (const void* zero = std::memchr(row, 0, first_excluded))
      first_excluded = static_cast<const std::byte*>(zero) - row;
    const int64_t rest = keys.size() - count;
    if (are_zeros(row + count, rest)) return;
    for (count = keys.size(); row[count - 1] == std::byte{0};) --count;
  });
  return {count, first_excluded >= count};
}

template <class T>
const T* PanelWalk<T>::mask_values(const FlashTask<T>& task, const Panel& panel, Range keys) const {
  T* const values = at(task, mask_at_);
  if (!mask_per_query_) {
    const std::byte* row = task.group.mask(task.group.place_of(panel.rows.begin), keys.begin);
    if (layout_.mask.type == kTypeOf<T>) return reinterpret_cast<const T*>(row);
    movers_.convert({row, 0, values, 0, 1, keys.size()}, layout_.mask.type, kTypeOf<T>, 0);
    return values;
  }
  if (panel.rows.size() < panel.nr) std::fill_n(values, keys.size() * panel.nr, 0);
  task.group.for_each_run(panel.rows, [&](QueryPlace place, int64_t column, int64_t count) {
    transpose_in(task,
                 {task.group.mask(place, keys.begin), layout_.mask.token, values + column,
                  panel.nr * int64_t{sizeof(T)}, count, keys.size()},
                 layout_.mask.type);
  });
  return values;
}

template <class T>
void PanelWalk<T>::add_keys(const FlashTask<T>& task, Panel& panel, int64_t first, Tokens keys, Tokens values,
                            UpcomingTokens& upcoming) const {
  const PanelKernels<T>& kernels = *panel.kernels;
  int64_t count = keys.count;
  MaskKind kind = s_.mask;
  if (kind == MaskKind::boolean) {
    const Included part = included(task, panel, {first, first + count});
    if (part.count == 0) return;
    if (part.all) kind = MaskKind::none;
    count = values.count = part.count;
  } else if (kind == MaskKind::additive && adds_nothing(task, panel, {first, first + count})) {
    kind = MaskKind::none;
  }
  // The keys before `clear` need no masking.
  int64_t clear = kind != MaskKind::none ? 0 : std::clamp<int64_t>(panel.seen_by_all - first, 0, count);
  if (clear < count) clear -= clear % kernels.mr;
  T* const scores = at(task, scores_at_);
  alignas(kCacheLine) std::array<T, kMostPanelQueries> raised, factors;
  std::copy_n(panel.highest, panel.nr, raised.data());
  kernels.score(keys.part(0, clear), panel.queries, scores, raised.data(), upcoming);
  if (clear < count) {
    alignas(kCacheLine) std::array<T, kMostPanelQueries> unmasked{}, last_keys{};
    const Range rest{first + clear, first + count};
    kernels.score(keys.part(clear, rest.size()), panel.queries, scores + clear * panel.nr, unmasked.data(), upcoming);
    const bool on_diagonal = panel.seen_by_all < rest.end;
    if (on_diagonal) {
      task.group.for_each_row(
          panel.rows, [&](QueryPlace place, int64_t column) { last_keys[column] = T(place.query - rest.begin); });
    }
    kernels.mask({kind, kind != MaskKind::none ? mask_values(task, panel, rest) : nullptr, mask_per_query_,
                  on_diagonal ? last_keys.data() : nullptr},
                 rest.size(), scores + clear * panel.nr, raised.data());
  }
  kernels.weigh(count, scores, raised.data(), panel.highest, panel.totals, factors.data());
  kernels.gather(values, scores, std::exchange(panel.has_sums, true) ? factors.data() : nullptr, panel.sums, upcoming);
}

template <class T>
void PanelWalk<T>::finish(const FlashTask<T>& task, const Panel& panel) const {
  const int64_t features = s_.value_features, row_bytes = panel.nr * sizeof(T), queries = panel.rows.size();
  if (!panel.has_sums) std::fill_n(panel.sums, features * panel.nr, 0);
  if (const Partials<T>* partials = task.partials) {
    movers_.transpose({panel.sums, row_bytes, partials->sums[panel.rows.begin],
                       partials->sums.pitch * int64_t{sizeof(T)}, features, queries},
                      sizeof(T));
    for (int64_t i = 0; i < queries; ++i) {
      partials->highest(panel.rows.begin + i) = panel.highest[i];
      partials->total(panel.rows.begin + i) = panel.totals[i];
    }
    return;
  }
  alignas(kCacheLine) std::array<T, kMostPanelQueries> factors;
  for (int64_t i = 0; i < panel.nr; ++i) factors[i] = 1 / panel.totals[i];
  panel.kernels->scale(features, factors.data(), panel.sums);
  task.group.for_each_run(panel.rows, [&](QueryPlace place, int64_t column, int64_t count) {
    std::byte* const d = task.group.d(place);
    if (layout_.d.type == kTypeOf<T>) {
      movers_.transpose({panel.sums + column, row_bytes, d, layout_.d.token, features, count}, sizeof(T));
    } else {
      const int64_t pitch = features * sizeof(T);
      movers_.transpose({panel.sums + column, row_bytes, at(task, staging_at_), pitch, features, count}, sizeof(T));
      movers_.convert({at(task, staging_at_), pitch, d, layout_.d.token, count, features}, kTypeOf<T>, layout_.d.type,
                      0);
    }
    for (int64_t i = 0; i < count; ++i) {
      if (layout_.gives_zeros(panel.totals[column + i])) layout_.write_zeros(d + i * layout_.d.token);
    }
  });
}

template class PanelWalk<float>;
template class PanelWalk<double>;

}  // namespace hone::impl::cpu
