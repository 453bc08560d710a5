// Where the heads of attention lie in memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "backends/cpu/microkernels/attention.h"
#include "base/integers.h"
#include "engine/engine.h"

namespace hone::impl::cpu {

// Calls action(T{}), where T is the type in which the problem sums.
template <class Action>
auto with_sum_type(const Problem& problem, const Action& action) {
  return problem.acc == Type::f64 ? action(double{}) : action(float{});
}

template <class T>
constexpr Type kTypeOf = sizeof(T) == 8 ? Type::f64 : Type::f32;

// In bytes. An axis that a mask lacks has the stride 0.
struct HeadStrides {
  Type type;  // A boolean mask counts as u8.
  int64_t element, batch, head, token;

  HeadStrides(const Problem& problem, int64_t uid);
};

struct AttentionLayout {
  AttentionShape shape;
  HeadStrides q, k, v, mask, d;

  explicit AttentionLayout(const Problem& problem);

  int64_t groups() const { return shape.batch * shape.kv_heads; }
  int64_t rows() const { return shape.group() * shape.queries; }
  // The keys that any query sees.
  int64_t keys() const { return shape.causal ? std::min(shape.keys, shape.queries) : shape.keys; }

  // Whether a query whose weights have this total gives zeros, whatever the values are.
  bool gives_zeros(double total) const {
    if (total == 0) return shape.undefined != UndefinedRows::nan;
    return !(total > 0) && shape.undefined == UndefinedRows::zero;
  }
  void write_zeros(std::byte* result) const { std::memset(result, 0, shape.value_features * d.element); }
};

// A row of a group: one query of one head.
struct QueryPlace {
  int64_t head, query;
};

// One head of K and V, and the heads of Q that share it. Its rows are the queries of those heads, head after head.
class HeadGroup {
 public:
  HeadGroup(const AttentionLayout& layout, const Launch& launch, int64_t index);

  QueryPlace place_of(int64_t row) const { return {row / layout_.shape.queries, row % layout_.shape.queries}; }
  const std::byte* q(QueryPlace place) const { return q_ + offset(layout_.q, place); }
  std::byte* d(QueryPlace place) const { return d_ + offset(layout_.d, place); }
  const std::byte* mask(QueryPlace place, int64_t key) const {
    return mask_ + offset(layout_.mask, place) + key * layout_.mask.element;
  }
  Tokens keys(Range range) const {
    return {k_ + range.begin * layout_.k.token, layout_.k.token, range.size(), layout_.shape.features};
  }
  Tokens values(Range range) const {
    return {v_ + range.begin * layout_.v.token, layout_.v.token, range.size(), layout_.shape.value_features};
  }

  // Calls visit(place, index, count) for each run of rows that belong to one head, and so are evenly spaced.
  // `index` counts from the first of `rows`.
  template <class Visit>
  void for_each_run(Range rows, const Visit& visit) const {
    QueryPlace place = place_of(rows.begin);
    for (int64_t index = 0; index < rows.size(); place = {place.head + 1, 0}) {
      const int64_t count = std::min(rows.size() - index, layout_.shape.queries - place.query);
      visit(place, index, count);
      index += count;
    }
  }

  // Calls visit(place, index) for each row.
  template <class Visit>
  void for_each_row(Range rows, const Visit& visit) const {
    for_each_run(rows, [&](QueryPlace place, int64_t index, int64_t count) {
      for (int64_t i = 0; i < count; ++i) visit(QueryPlace{place.head, place.query + i}, index + i);
    });
  }

 private:
  static int64_t offset(const HeadStrides& strides, QueryPlace place) {
    return place.head * strides.head + place.query * strides.token;
  }

  const AttentionLayout& layout_;
  const std::byte *q_, *k_, *v_, *mask_;
  std::byte* d_;
};

}  // namespace hone::impl::cpu
