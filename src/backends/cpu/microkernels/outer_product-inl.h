// The portable outer-product micro-kernel, for any arithmetic and shape.
#if defined(HONE_OUTER_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_OUTER_PRODUCT_INL_H
#undef HONE_OUTER_PRODUCT_INL_H
#else
#define HONE_OUTER_PRODUCT_INL_H
#endif

#include <algorithm>
#include <cstring>

#include "backends/cpu/microkernels/epilogue-inl.h"
#include "backends/cpu/microkernels/row_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

template <class T>
HWY_INLINE Vec<T> broadcast(const std::byte* word) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  if constexpr (sizeof(T) == 4) {
    // On Zen this is a mere load, while the compiler's choice, vbroadcastss, also takes a floating-point pipe.
    Vec<T> all;
    asm("vpbroadcastd %1, %0" : "=v"(all.raw) : "m"(*reinterpret_cast<const std::byte(*)[4]>(word)));
    return all;
  }
#endif
  T value;
  std::memcpy(&value, word, sizeof value);  // A word of narrower elements may be no better aligned than they are.
  return hn::Set(Tag<T>(), value);
}

template <Arithmetic kMath, int kMr, int kWidth>
struct OuterProduct {
  using T = Word<kMath>;
  using Accumulators = Vec<T>[kMr][kWidth];
  static constexpr int64_t kNr = kWidth * kLanes<T>;
  // Where micro-kernels are generated, these only stand in for them, and a few rows at a time will do.
  static constexpr bool kStandsIn = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;
  static constexpr int kPortableRows = std::min(kStandsIn ? 3 : kCompiledRows, fitting_mr(kWidth));
  // A generated kernel for floats may hold A's words in registers, and take B's vectors in turn. One for pairs of bytes
  // also needs a register for their product, and one for the ones by which that is widened.
  static constexpr int kMostRows = !kStandsIn ? std::min(kRowRegisters, fitting_mr(kWidth))
                                   : std::is_floating_point_v<T>
                                       ? std::max(fitting_mr(kWidth), (kRegisters - 1) / (kWidth + 1))
                                       : fitting_mr(kWidth, kMath == Arithmetic::byte_pairs ? 2 : 0);

  static HWY_INLINE void add_word(Accumulators& sums, const std::byte* const (&rows)[kMr], int64_t at,
                                  const std::byte* b) {
    Vec<T> columns[kWidth];
    HONE_UNROLL for (int v = 0; v < kWidth; ++v) columns[v] = hn::LoadU(Tag<T>(), words<T>(b) + v * kLanes<T>);
    HONE_UNROLL for (int r = 0; r < kMr; ++r) {
      const Vec<T> a = broadcast<T>(rows[r] + at);
      HONE_UNROLL for (int v = 0; v < kWidth; ++v) sums[r][v] = multiply_add<kMath>(a, columns[v], sums[r][v]);
    }
  }

  static HWY_INLINE void add_segment(Accumulators& sums, const MicrokernelDescription& shape, const TileRows& tile,
                                     const Segment& segment, const std::byte* panel, Prefetcher<1>& next_b) {
    const std::byte* rows[kMr];
    row_addresses(segment, tile.first, shape.a_row_stride, 0, rows);
    const std::byte* b = panel + segment.first * shape.b_stride;
    const int64_t a_stride = shape.a_word_stride, b_stride = shape.b_stride;
    int64_t at = tile.a_offset;
    for (int64_t left = segment.length; left > 0; --left, at += a_stride, b += b_stride) {
      next_b.advance();
      add_word(sums, rows, at, b);
    }
  }

  static HWY_INLINE void add_gathered(Accumulators& sums, const MicrokernelDescription& shape,
                                      const MicrokernelArgs& args, const TileRows& tile, const std::byte* b) {
    const std::byte* rows[kMr];
    row_addresses(*tile.segments, tile.first, shape.a_row_stride, tile.a_offset, rows);
    const int64_t b_stride = shape.b_stride;
    const int32_t* const end = args.a_word_offsets + tile.segments->length;
    _Pragma("GCC unroll 1") for (const int32_t* offset = args.a_word_offsets; offset < end; ++offset, b += b_stride) {
      add_word(sums, rows, *offset, b);
    }
  }

  static HWY_INLINE void store(const Accumulators& sums, std::byte* to, int64_t pitch) {
    HONE_UNROLL for (int r = 0; r < kMr; ++r, to += pitch) {
      HONE_UNROLL for (int v = 0; v < kWidth; ++v)
          hn::StoreU(sums[r][v], Tag<T>(), reinterpret_cast<T*>(to) + v * kLanes<T>);
    }
  }

  // C and D may have to come from memory. Prefetched now, they arrive while the sums are being computed.
  static HWY_INLINE void prefetch_output(const MicrokernelArgs& args, const TileRows& tile, int64_t j) {
    if (args.output == nullptr) return;
    const int64_t element = args.output->element_bytes;
    const auto* start = static_cast<const std::byte*>(args.output->c != nullptr ? args.output->c : args.output->d);
    start += (tile.column + j) * element;
    _Pragma("GCC unroll 1") for (const int64_t* offset = tile.d_offsets; offset < tile.d_offsets + kMr; ++offset) {
      const std::byte* row = start + *offset * element;
      HONE_UNROLL for (int64_t column = 0; column < kNr; column += 16) __builtin_prefetch(row + column * element);
    }
  }

  static HWY_INLINE void finish(Accumulators& sums, const MicrokernelArgs& args, const TileRows& tile, int64_t j) {
    if (args.add_partial) {
      const std::byte* from = tile.partial + j * sizeof(T);
      HONE_UNROLL for (int r = 0; r < kMr; ++r, from += args.partial_stride) {
        HONE_UNROLL for (int v = 0; v < kWidth; ++v) {
          sums[r][v] = hn::Add(sums[r][v], hn::LoadU(Tag<T>(), words<T>(from) + v * kLanes<T>));
        }
      }
    }
    if (args.output == nullptr) return store(sums, tile.partial + j * sizeof(T), args.partial_stride);
    const int64_t column = tile.column + j, columns = std::min(kNr, args.columns - j);
    if constexpr (kMath == Arithmetic::f32) {
      // An incomplete last vector is finished in registers only where masked stores are cheap.
      if (args.output->plain && (columns == kNr || kMasksAreCheap)) {
        const int64_t* offsets = tile.d_offsets;
        return finish_plain(
            *args.output, sums, kMr, args.channel + j, [=](int r) HWY_ATTR { return offsets[r] + column; },
            columns - (kNr - kLanes<T>));
      }
    }
    HWY_ALIGN std::byte spilled[sizeof(Accumulators)];
    store(sums, spilled, kNr * sizeof(T));
    args.output->finish({spilled, kNr, kMr, columns, tile.d_offsets, column, args.channel + j});
  }

  static void multiply(const MicrokernelDescription& shape, MicrokernelArgs& args, const TileRows& tile) {
    const std::byte* panel = tile.b;
    Prefetcher<1> next_b(args.next_b);
    for (int64_t j = 0; j < args.columns; j += kNr, panel += args.b_panel_stride) {
      prefetch_output(args, tile, j);
      Accumulators sums;
      HONE_UNROLL for (auto& row : sums) { HONE_UNROLL for (auto& sum : row) sum = hn::Zero(Tag<T>()); }
      if (args.a_word_offsets != nullptr) {
        add_gathered(sums, shape, args, tile, panel);
      } else {
        for (int64_t s = 0; s < tile.segment_count; ++s)
          add_segment(sums, shape, tile, tile.segments[s], panel, next_b);
      }
      finish(sums, args, tile, j);
    }
    next_b.save(args.next_b);
  }
};

template <Arithmetic kMath>
const MicrokernelSet& outer_products() {
  return set_of<OuterProduct, kMath>(kLanes<Word<kMath>>);
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
