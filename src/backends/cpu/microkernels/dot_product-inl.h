// The dot-product micro-kernel, for f32 and f64 in any shape.
#if defined(HONE_DOT_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_DOT_PRODUCT_INL_H
#undef HONE_DOT_PRODUCT_INL_H
#else
#define HONE_DOT_PRODUCT_INL_H
#endif

#include <algorithm>

#include "backends/cpu/microkernels/row_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
// Adds up the 128-bit blocks of a vector.
template <class D>
HWY_INLINE auto sum_of_blocks(D d, hn::Vec<D> v) {
  if constexpr (hn::MaxLanes(d) * sizeof(hn::TFromD<D>) == 16) {
    return v;
  } else {
    const hn::Half<D> half;
    return sum_of_blocks(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
}
#endif

template <Arithmetic kMath, int kMr, int kWidth>
struct DotProduct {
  using T = Word<kMath>;
  using Accumulators = Vec<T>[kMr][kWidth];
  static constexpr int kMostRows = std::min(kRowRegisters, fitting_mr(kWidth));
  static constexpr int kPortableRows = std::min(kCompiledRows, kMostRows);

  static HWY_INLINE void add_vector(Accumulators& sums, const std::byte* const (&rows)[kMr], const std::byte* b,
                                    int64_t b_stride, int64_t at, int64_t count) {
    const Tag<T> d;
    Vec<T> columns[kWidth];
    HONE_UNROLL for (int v = 0; v < kWidth; ++v) columns[v] = load_first(d, words<T>(b + v * b_stride) + at, count);
    HONE_UNROLL for (int r = 0; r < kMr; ++r) {
      Vec<T> a = load_first(d, words<T>(rows[r]) + at, count);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
      asm("" : "+v"(a.raw));  // One load, not one folded into each multiply-add.
#endif
      HONE_UNROLL for (int v = 0; v < kWidth; ++v) sums[r][v] = multiply_add<kMath>(a, columns[v], sums[r][v]);
    }
  }

  // Writes the sum of the lanes of each of a row's vectors. It may write four totals even if there are fewer vectors.
  static HWY_INLINE void add_lanes(const Vec<T> (&row)[kWidth], T* totals) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (sizeof(T) == 4 && kWidth > 1) {
      const Tag<T> d;
      const auto zip = [&](Vec<T> a, Vec<T> b)
                           HWY_ATTR { return hn::Add(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b)); };
      const Vec<T> even = zip(row[0], row[std::min(2, kWidth - 1)]), odd = zip(row[1], row[kWidth - 1]);
      return hn::StoreU(sum_of_blocks(d, zip(even, odd)), hn::Full128<T>(), totals);
    }
#endif
    HONE_UNROLL for (int v = 0; v < kWidth; ++v) totals[v] = hn::GetLane(hn::SumOfLanes(Tag<T>(), row[v]));
  }

  // The epilogue is vectorised over columns, so the totals of this many columns are collected before it runs.
  static constexpr int64_t kBatch = 48;
  using Totals = T[kMr][kBatch + 4];

  static HWY_NOINLINE void finish(Totals& totals, const MicrokernelArgs& args, const TileRows& tile, int64_t j,
                                  int64_t columns) {
    for (int r = 0; r < kMr && (args.add_partial || args.output == nullptr); ++r) {
      T* partial = reinterpret_cast<T*>(tile.partial + r * args.partial_stride) + j;
      for (int64_t v = 0; v < columns; ++v) partial[v] = totals[r][v] += args.add_partial ? partial[v] : 0;
    }
    if (args.output == nullptr) return;
    args.output->finish({totals, kBatch + 4, kMr, columns, tile.d_offsets, tile.column + j, args.channel + j});
  }

  static void multiply(const MicrokernelDescription& shape, MicrokernelArgs& args, const TileRows& tile) {
    const std::byte* panel = tile.b;
    Prefetcher<kLanes<T>> next_b(args.next_b);
    const int64_t b_stride = shape.b_stride;
    Totals totals;
    for (int64_t j = 0, held = 0; j < args.columns; j += kWidth, panel += args.b_panel_stride) {
      Accumulators sums;
      HONE_UNROLL for (auto& row : sums) { HONE_UNROLL for (auto& sum : row) sum = hn::Zero(Tag<T>()); }
      for (int64_t s = 0; s < tile.segment_count; ++s) {
        const Segment segment = tile.segments[s];
        const std::byte* rows[kMr];
        row_addresses(segment, tile.first, shape.a_row_stride, tile.a_offset, rows);
        const std::byte* b = panel + segment.first * sizeof(T);
        int64_t at = 0;
        for (; at + kLanes<T> <= segment.length; at += kLanes<T>) {
          next_b.advance();
          add_vector(sums, rows, b, b_stride, at, kLanes<T>);
        }
        if (at < segment.length) add_vector(sums, rows, b, b_stride, at, segment.length - at);
      }
      HONE_UNROLL for (int r = 0; r < kMr; ++r) add_lanes(sums[r], totals[r] + held);
      held += kWidth;
      if (held < kBatch && j + kWidth < args.columns) continue;
      finish(totals, args, tile, j + kWidth - held, held);
      held = 0;
    }
    next_b.save(args.next_b);
  }
};

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
