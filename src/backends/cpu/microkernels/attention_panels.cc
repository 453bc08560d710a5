// Attention's micro-kernels for panels of queries.
#include <limits>

#include "backends/cpu/microkernels/attention.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/attention_panels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/outer_product-inl.h"
#include "backends/cpu/microkernels/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

template <Arithmetic kMath, int kWidth>
struct Panel {
  using T = Word<kMath>;
  using Row = Vec<T>[kWidth];
  static constexpr int64_t kNr = kWidth * kLanes<T>;
  static constexpr int kMr = std::min(kRowRegisters, fitting_mr(kWidth)), kShortMr = 4;

  static HWY_INLINE void load(const T* from, Row& row) {
    HONE_UNROLL for (int v = 0; v < kWidth; ++v) row[v] = hn::LoadU(Tag<T>(), from + v * kLanes<T>);
  }

  static HWY_INLINE void store(const Row& row, T* to) {
    HONE_UNROLL for (int v = 0; v < kWidth; ++v) hn::StoreU(row[v], Tag<T>(), to + v * kLanes<T>);
  }

  // Term i of row r is at a + r * row_stride + i * term_stride.
  template <int kRows>
  static HWY_INLINE void multiply(Row (&sums)[kRows], const std::byte* a, int64_t row_stride, int64_t term_stride,
                                  int64_t terms, const T* b) {
    HONE_UNROLL for (auto& row : sums) { HONE_UNROLL for (auto& sum : row) sum = hn::Zero(Tag<T>()); }
    _Pragma("GCC unroll 2") for (const T* const end = b + terms * kNr; b != end; b += kNr, a += term_stride) {
      Row columns;
      load(b, columns);
      HONE_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vec<T> factor = broadcast<T>(a + r * row_stride);
        HONE_UNROLL for (int v = 0; v < kWidth; ++v) sums[r][v] = multiply_add<kMath>(factor, columns[v], sums[r][v]);
      }
    }
  }

  template <int kRows>
  struct ScoreTile {
    static HWY_INLINE void run(int64_t first, const Tokens& keys, const T* queries, T* scores, T* highest) {
      Row sums[kRows], most;
      multiply(sums, keys.data + first * keys.pitch, keys.pitch, sizeof(T), keys.features, queries);
      load(highest, most);
      HONE_UNROLL for (int r = 0; r < kRows; ++r) {
        store(sums[r], scores + (first + r) * kNr);
        HONE_UNROLL for (int v = 0; v < kWidth; ++v) most[v] = hn::Max(most[v], sums[r][v]);
      }
      store(most, highest);
    }
  };

  // Each block is summed from zero, which keeps the error of a long sequence small.
  template <int kRows>
  struct GatherTile {
    static HWY_INLINE void run(int64_t first, const Tokens& values, const T* weights, const T* factors, T* all_sums) {
      Row sums[kRows];
      multiply(sums, values.data + first * sizeof(T), sizeof(T), values.pitch, values.count, weights);
      T* to = all_sums + first * kNr;
      if (factors != nullptr) {
        HONE_UNROLL for (int v = 0; v < kWidth; ++v) {
          const Vec<T> factor = hn::LoadU(Tag<T>(), factors + v * kLanes<T>);
          HONE_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] =
              multiply_add<kMath>(factor, hn::LoadU(Tag<T>(), to + r * kNr + v * kLanes<T>), sums[r][v]);
        }
      }
      HONE_UNROLL for (int r = 0; r < kRows; ++r) store(sums[r], to + r * kNr);
    }
  };

  // A tile of one row waits for its few sums, so the last eight rows go as two short tiles if that avoids any.
  template <template <int> class Tile, class... Arguments>
  static HWY_INLINE void for_each_tile(int64_t rows, UpcomingTokens& upcoming, const Arguments... arguments) {
    int64_t first = 0;
    for (; first + kMr <= rows && (kMr % kShortMr == 0 || rows - first != int64_t{2} * kShortMr); first += kMr) {
      upcoming.prefetch(kMr);
      Tile<kMr>::run(first, arguments...);
    }
    for (; kMr > kShortMr && first + kShortMr <= rows; first += kShortMr) Tile<kShortMr>::run(first, arguments...);
    for (; first < rows; ++first) Tile<1>::run(first, arguments...);
  }

  static void score(const Tokens& keys, const T* queries, T* scores, T* highest, UpcomingTokens& upcoming) {
    for_each_tile<ScoreTile>(keys.count, upcoming, keys, queries, scores, highest);
  }

  static void gather(const Tokens& values, const T* weights, const T* factors, T* sums, UpcomingTokens& upcoming) {
    for_each_tile<GatherTile>(values.features, upcoming, values, weights, factors, sums);
  }

  static void mask(const PanelMask<T>& given, int64_t count, T* scores, T* highest) {
    const PanelMask<T> mask = given;
    const Tag<T> d;
    const Vec<T> excluded = hn::Set(d, -std::numeric_limits<T>::infinity());
    Row most, row, values;
    load(highest, most);
    for (int64_t key = 0; key < count; ++key, scores += kNr) {
      load(scores, row);
      if (mask.kind != MaskKind::none) {
        HONE_UNROLL for (int v = 0; v < kWidth; ++v) {
          values[v] =
              mask.per_query ? hn::LoadU(d, mask.values + key * kNr + v * kLanes<T>) : hn::Set(d, mask.values[key]);
          row[v] = mask.kind == MaskKind::additive ? hn::Add(row[v], values[v])
                                                   : hn::IfThenElse(hn::Eq(values[v], hn::Zero(d)), excluded, row[v]);
        }
      }
      if (mask.last_keys != nullptr) {
        load(mask.last_keys, values);
        HONE_UNROLL for (int v = 0; v < kWidth; ++v) row[v] =
            hn::IfThenElse(hn::Lt(values[v], hn::Set(d, T(key))), excluded, row[v]);
      }
      HONE_UNROLL for (int v = 0; v < kWidth; ++v) most[v] = hn::Max(most[v], row[v]);
      store(row, scores);
    }
    store(most, highest);
  }

  // One vector of queries at a time, which leaves registers for the constants of the exponential.
  static void weigh(int64_t count, T* scores, const T* raised, T* highest, T* totals, T* factors) {
    const Tag<T> d;
    for (int64_t lane = 0; lane < kNr; lane += kLanes<T>) {
      const Vec<T> most = hn::LoadU(d, raised + lane), factor = shrinking_factor(hn::LoadU(d, highest + lane), most);
      Vec<T> total = hn::Zero(d);
      _Pragma("GCC unroll 2") for (T* score = scores + lane, *end = score + count * kNr; score != end; score += kNr) {
        const Vec<T> weight = softmax_weight(hn::LoadU(d, score), most);
        total = hn::Add(total, weight);
        hn::StoreU(weight, d, score);
      }
      hn::StoreU(most, d, highest + lane);
      hn::StoreU(factor, d, factors + lane);
      hn::StoreU(hn::MulAdd(hn::LoadU(d, totals + lane), factor, total), d, totals + lane);
    }
  }

  static void scale(int64_t rows, const T* factors, T* matrix) {
    Row by, row;
    load(factors, by);
    for (T* const end = matrix + rows * kNr; matrix != end; matrix += kNr) {
      load(matrix, row);
      HONE_UNROLL for (int v = 0; v < kWidth; ++v) row[v] = hn::Mul(row[v], by[v]);
      store(row, matrix);
    }
  }

  static constexpr PanelKernels<T> kKernels{kMr, score, mask, weigh, gather, scale};
};

template <Arithmetic kMath>
const PanelKernelSet<Word<kMath>>& panel_set() {
  constexpr int kWidest = kRegisters == 16 ? 3 : 4;
  static constexpr PanelKernelSet<Word<kMath>> kSet{kLanes<Word<kMath>>,
                                                    kWidest,
                                                    {Panel<kMath, 1>::kKernels, Panel<kMath, 2>::kKernels,
                                                     Panel<kMath, 3>::kKernels, Panel<kMath, kWidest>::kKernels}};
  return kSet;
}

const PanelKernelSet<float>& float_panels() { return panel_set<Arithmetic::f32>(); }
const PanelKernelSet<double>& double_panels() { return panel_set<Arithmetic::f64>(); }

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

template <>
const PanelKernelSet<float>& panel_kernels(Isa isa) {
  return HONE_FOR_ISA(isa, float_panels)();
}

template <>
const PanelKernelSet<double>& panel_kernels(Isa isa) {
  return HONE_FOR_ISA(isa, double_panels)();
}

}  // namespace hone::impl::cpu
#endif
