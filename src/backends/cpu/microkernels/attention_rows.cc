// Attention's micro-kernels for a few queries.
#include <algorithm>
#include <limits>

#include "backends/cpu/microkernels/attention.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/attention_rows.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/dot_product-inl.h"
#include "backends/cpu/microkernels/outer_product-inl.h"
#include "backends/cpu/microkernels/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

template <Type kStored>
struct FewQueries {
  static constexpr Arithmetic kMath = kStored == Type::f64 ? Arithmetic::f64 : Arithmetic::f32;
  using T = Word<kMath>;
  static constexpr int64_t kVector = kLanes<T>, kBytes = kStored == Type::f64 ? 8 : kStored == Type::f32 ? 4 : 2;
  static constexpr T kExcluded = -std::numeric_limits<T>::infinity();
  static constexpr int kKeys = 4, kScoreRows = kRegisters / 8;

  // Into L2, as a block of K and one of V would not both fit L1.
  static HWY_INLINE void prefetch(const std::byte* line) { __builtin_prefetch(line, 0, 2); }

  template <int kRows, int kCount>
  static HWY_INLINE void add_features(Vec<T> (&sums)[kRows][kCount], const std::byte* key, int64_t pitch,
                                      QueryRows<T> queries, int64_t at, int64_t features) {
    Vec<T> factors[kRows];
    HONE_UNROLL for (int r = 0; r < kRows; ++r) factors[r] = hn::LoadU(Tag<T>(), queries[r] + at);
    HONE_UNROLL for (int j = 0; j < kCount; ++j) {
      const Vec<T> part = load_as<T>(kStored, key + j * pitch, at, features);
      HONE_UNROLL for (int r = 0; r < kRows; ++r) sums[r][j] = multiply_add<kMath>(factors[r], part, sums[r][j]);
    }
  }

  template <int kRows, int kCount>
  static HWY_INLINE void score_tile(const Tokens& keys, int64_t first, QueryRows<T> queries, QueryRows<T> scores) {
    Vec<T> sums[kRows][kCount];
    HONE_UNROLL for (auto& row : sums) { HONE_UNROLL for (auto& sum : row) sum = hn::Zero(Tag<T>()); }
    const std::byte* key = keys.data + first * keys.pitch;
    int64_t at = 0;
    for (; at + kVector <= keys.features; at += kVector) add_features(sums, key, keys.pitch, queries, at, kVector);
    if (at < keys.features) add_features(sums, key, keys.pitch, queries, at, keys.features - at);
    HONE_UNROLL for (int r = 0; r < kRows; ++r) DotProduct<kMath, kRows, kCount>::add_lanes(sums[r], scores[r] + first);
  }

  // All the queries take a few keys in turn, so that K is read from memory once, and in order.
  template <int kCount>
  static HWY_INLINE void score_keys(const Tokens& keys, int64_t first, int64_t rows, QueryRows<T> queries,
                                    QueryRows<T> scores) {
    int64_t r = 0;
    for (; kCount > 1 && r + kScoreRows <= rows; r += kScoreRows)
      score_tile<kScoreRows, kCount>(keys, first, {queries[r], queries.pitch}, {scores[r], scores.pitch});
    for (; r < rows; ++r) score_tile<1, kCount>(keys, first, {queries[r], 0}, {scores[r], 0});
  }

  static void score(const Tokens& given, const Tokens& ahead, int64_t rows, QueryRows<T> queries, QueryRows<T> scores) {
    const Tokens keys = given, next = ahead;
    int64_t first = 0;
    for (; first + kKeys <= keys.count; first += kKeys) {
      for (int64_t at = 0; at < next.features * kBytes; at += kCacheLine) {
        HONE_UNROLL for (int j = 0; j < kKeys; ++j) prefetch(next.data + (first + j) * next.pitch + at);
      }
      score_keys<kKeys>(keys, first, rows, queries, scores);
    }
    for (; first < keys.count; ++first) score_keys<1>(keys, first, rows, queries, scores);
  }

  struct Gathering {
    Tokens values, next;
    QueryRows<T> weights;
    const T* factors;
    QueryRows<T> sums;
  };

  // The last of the tile's vectors has `last` features.
  template <int kRows, int kWidth>
  static HWY_INLINE void gather_tile(const Gathering& g, int64_t row, int64_t at, int64_t last) {
    const Tag<T> d;
    Vec<T> sums[kRows][kWidth];
    HONE_UNROLL for (auto& each : sums) { HONE_UNROLL for (auto& sum : each) sum = hn::Zero(d); }
    const std::byte* value = g.values.data + at * kBytes;
    const T* weights = g.weights[row];
    // The first tile of rows prefetches the same features of the next tokens. The others fetch what they read anyway.
    const Tokens& ahead = row == 0 && at < g.next.features ? g.next : g.values;
    const std::byte* next = ahead.data + at * kBytes;
    for (int64_t j = 0; j < g.values.count; ++j, value += g.values.pitch, next += ahead.pitch) {
      HONE_UNROLL for (int line = 0; line < kWidth * kVector * kBytes; line += kCacheLine) prefetch(next + line);
      Vec<T> factors[kRows];
      HONE_UNROLL for (int r = 0; r < kRows; ++r) factors[r] =
          broadcast<T>(reinterpret_cast<const std::byte*>(weights + r * g.weights.pitch + j));
      HONE_UNROLL for (int v = 0; v < kWidth; ++v) {
        const Vec<T> part = load_as<T>(kStored, value, v * kVector, v + 1 < kWidth ? kVector : last);
        HONE_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = multiply_add<kMath>(factors[r], part, sums[r][v]);
      }
    }
    HONE_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vec<T> factor = hn::Set(d, g.factors[row + r]);
      T* to = g.sums[row + r] + at;
      HONE_UNROLL for (int v = 0; v < kWidth; ++v, to += kVector) {
        hn::StoreU(hn::MulAdd(hn::LoadU(d, to), factor, sums[r][v]), d, to);
      }
    }
  }

  // Tiles of ever fewer vectors take the features from `at` on.
  template <int kRows, int kWidth>
  static HWY_INLINE void gather_rows(const Gathering& g, int64_t row, int64_t at) {
    for (; at + kWidth * kVector <= g.values.features; at += kWidth * kVector)
      gather_tile<kRows, kWidth>(g, row, at, kVector);
    if constexpr (kWidth > 1) {
      gather_rows<kRows, kWidth / 2>(g, row, at);
    } else if (at < g.values.features) {
      gather_tile<kRows, 1>(g, row, at, g.values.features - at);
    }
  }

  static void gather(const Tokens& values, const Tokens& next, int64_t rows, QueryRows<T> weights, const T* factors,
                     QueryRows<T> sums) {
    const Gathering g{values, next, weights, factors, sums};
    int64_t r = 0;
    for (; r + 4 <= rows; r += 4) gather_rows<4, kRegisters / 8>(g, r, 0);
    for (; r + 2 <= rows; r += 2) gather_rows<2, 4>(g, r, 0);
    if (r < rows) gather_rows<1, 8>(g, r, 0);
  }

  static void mask(MaskKind kind, const std::byte* mask, int64_t count, T* scores) {
    const Tag<T> d;
    for (int64_t j = 0; j < count; j += kVector) {
      const int64_t keys = std::min(kVector, count - j);
      const Vec<T> own = load_first(d, scores + j, keys);
      if (kind == MaskKind::additive) {
        hn::StoreU(hn::Add(own, load_as<T>(kStored, mask, j, keys)), d, scores + j);
      } else {
        const auto excluded = hn::Eq(load_as<T>(Type::u8, mask, j, keys), hn::Zero(d));
        hn::StoreU(hn::IfThenElse(excluded, hn::Set(d, kExcluded), own), d, scores + j);
      }
    }
  }
};

template <class T>
T weigh_row(int64_t count, T* scores, T& highest, T& total) {
  const Tag<T> d;
  T* const end = scores + round_up(count, kLanes<T>);
  std::fill(scores + count, end, -std::numeric_limits<T>::infinity());
  const Vec<T> before = hn::Set(d, highest);
  Vec<T> most = before, sum = hn::Zero(d);
  for (const T* score = scores; score != end; score += kLanes<T>) most = hn::Max(most, hn::LoadU(d, score));
  highest = hn::GetLane(hn::MaxOfLanes(d, most));
  most = hn::Set(d, highest);
  for (T* score = scores; score != end; score += kLanes<T>) {
    const Vec<T> weight = softmax_weight(hn::LoadU(d, score), most);
    sum = hn::Add(sum, weight);
    hn::StoreU(weight, d, score);
  }
  const T factor = hn::GetLane(shrinking_factor(before, most));
  total = total * factor + hn::GetLane(hn::SumOfLanes(d, sum));
  return factor;
}

template <class T>
void scale_row(int64_t count, T factor, T* row) {
  const Tag<T> d;
  for (int64_t j = 0; j < count; j += kLanes<T>) {
    const int64_t own = std::min(kLanes<T>, count - j);
    store_first(hn::Mul(load_first(d, row + j, own), hn::Set(d, factor)), d, row + j, own);
  }
}

template <Type kStored, class T = float, class Own = FewQueries<kStored>>
constexpr RowKernels<T> kRowKernels{Own::score, Own::mask, weigh_row<T>, Own::gather, scale_row<T>};

const RowKernels<float>& float_rows(Type stored) {
  return stored == Type::f16    ? kRowKernels<Type::f16>
         : stored == Type::bf16 ? kRowKernels<Type::bf16>
                                : kRowKernels<Type::f32>;
}

const RowKernels<double>& double_rows() { return kRowKernels<Type::f64, double>; }

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

template <>
const RowKernels<float>& row_kernels(Isa isa, Type stored) {
  return HONE_FOR_ISA(isa, float_rows)(stored);
}

template <>
const RowKernels<double>& row_kernels(Isa isa, Type /*stored*/) {
  return HONE_FOR_ISA(isa, double_rows)();
}

}  // namespace hone::impl::cpu
#endif
