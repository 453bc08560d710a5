// The tiles of tile.h, for any arithmetic and shape.
#if defined(HONE_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_TILE_INL_H
#undef HONE_TILE_INL_H
#else
#define HONE_TILE_INL_H
#endif

#include <algorithm>
#include <utility>

#include "backends/cpu/microkernels/epilogue-inl.h"
#include "backends/cpu/microkernels/multiply_add-inl.h"
#include "backends/cpu/microkernels/tile.h"
#include "base/once.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

// The sums, a row of B and one word of A must all fit in registers.
constexpr int most_rows(int width) { return std::min(kMostTileRows, (kRegisters - 1 - width) / width); }

template <class T>
HWY_INLINE const T* words(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

// A word that is used once can be an operand of its multiply-add, where there is AVX-512.
template <class T, bool kUsedOnce = false>
HWY_INLINE Vec<T> broadcast(const std::byte* word) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  if constexpr (sizeof(T) == 4 && !(kUsedOnce && HWY_TARGET == HWY_AVX3)) {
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

// Follows a Lookahead, kWords words of a sum at a time.
template <int kWords>
class Prefetcher {
 public:
  explicit Prefetcher(const Lookahead& ahead) : next_(ahead.next), step_(ahead.step * kWords) {}

  HWY_INLINE void advance() {
    if (step_ == 0) return;
    const std::byte* line = std::exchange(next_, next_ + step_);
    do {
      __builtin_prefetch(line);  // Into L1. With the hint for L2, a pass is about 2% slower on Zen 5.
    } while ((line += kCacheLine) < next_);
  }

 private:
  const std::byte* next_;
  int64_t step_;
};

template <Arithmetic kMath, int kRows, int kWidth>
struct AcrossTile {
  using T = Word<kMath>;
  using Held = Vec<T>[kRows][kWidth];
  static constexpr int64_t kColumns = kWidth * kLanes<T>;
  static constexpr int kMostRows = most_rows(kWidth);
  // Unrolling spares loop and prefetch instructions, which matters only to the tiles that do most of the work.
  static constexpr int kUnroll = kRows + 1 >= most_rows(kWidth) && kLanes<float> >= 8 ? 4 : 1;

  static HWY_INLINE void add_word(Held& sums, const std::byte* const (&rows)[kRows], int64_t at, const std::byte* b) {
    Vec<T> columns[kWidth];
    HONE_UNROLL for (int v = 0; v < kWidth; ++v) columns[v] = hn::LoadU(Tag<T>(), words<T>(b) + v * kLanes<T>);
    HONE_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vec<T> a = broadcast < T, kWidth == 1 && kMath == Arithmetic::f32 > (rows[r] + at);
      HONE_UNROLL for (int v = 0; v < kWidth; ++v) sums[r][v] =
          multiply_add<kMath, (kWidth > 1)>(a, columns[v], sums[r][v]);
    }
  }

  static HWY_INLINE void add_segment(Held& sums, const Tile& tile, const Segment& segment, const std::byte* panel,
                                     Prefetcher<kUnroll>& next_a, Prefetcher<kUnroll>& next_b) {
    const std::byte* rows[kRows];
    HONE_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = segment.rows[r];
    const std::byte* b = panel + segment.first * tile.b_step;
    const int64_t a_step = tile.a_step, b_step = tile.b_step;
    int64_t at = tile.a_offset, left = segment.length;
    const auto step = [&]() HWY_ATTR __attribute__((always_inline)) {
      add_word(sums, rows, at, b);
      at += a_step;
      b += b_step;
      asm("" : "+r"(at), "+r"(b));  // Keeps the compiler from giving each unrolled step pointers of its own.
    };
    for (; left >= kUnroll; left -= kUnroll) {
      next_b.advance();
      if constexpr (kUnroll > 1) next_a.advance();
      HONE_UNROLL for (int i = 0; i < kUnroll; ++i) step();
    }
    if constexpr (kUnroll > 1) {
      _Pragma("GCC unroll 1") for (; left > 0; --left) step();
    }
  }

  static HWY_INLINE void add_listed(Held& sums, const Tile& tile, const std::byte* b) {
    const std::byte* rows[kRows];
    HONE_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = tile.segments->rows[r] + tile.a_offset;
    const int64_t b_step = tile.b_step;
    const int32_t* const end = tile.a_places + tile.segments->length;
    _Pragma("GCC unroll 1") for (const int32_t* place = tile.a_places; place < end; ++place, b += b_step) {
      add_word(sums, rows, *place, b);
    }
  }

  static HWY_INLINE void store(const Held& sums, std::byte* to, int64_t pitch) {
    HONE_UNROLL for (int r = 0; r < kRows; ++r, to += pitch) {
      HONE_UNROLL for (int v = 0; v < kWidth; ++v)
          hn::StoreU(sums[r][v], Tag<T>(), reinterpret_cast<T*>(to) + v * kLanes<T>);
    }
  }

  // C and D may be anywhere in the memory system, and the sum gives them time to arrive.
  static HWY_INLINE void prefetch_output(const Tile& tile, int64_t j) {
    if (tile.output == nullptr) return;
    const int64_t element = tile.output->element_bytes;
    const auto* start = static_cast<const std::byte*>(tile.output->c != nullptr ? tile.output->c : tile.output->d);
    start += (tile.column + j) * element;
    _Pragma("GCC unroll 1") for (const int64_t* offset = tile.offsets; offset < tile.offsets + kRows; ++offset) {
      const std::byte* row = start + *offset * element;
      HONE_UNROLL for (int64_t column = 0; column < kColumns; column += 16) __builtin_prefetch(row + column * element);
    }
  }

  static HWY_INLINE void finish(Held& sums, const Tile& tile, int64_t j) {
    if (tile.add_partial) {
      const std::byte* from = tile.partial + j * sizeof(T);
      HONE_UNROLL for (int r = 0; r < kRows; ++r, from += tile.partial_pitch) {
        HONE_UNROLL for (int v = 0; v < kWidth; ++v) {
          sums[r][v] = hn::Add(sums[r][v], hn::LoadU(Tag<T>(), words<T>(from) + v * kLanes<T>));
        }
      }
    }
    if (tile.output == nullptr) return store(sums, tile.partial + j * sizeof(T), tile.partial_pitch);
    const int64_t column = tile.column + j, columns = std::min(kColumns, tile.columns - j);
    if constexpr (kMath == Arithmetic::f32) {
      // Only a vector that can be masked may be incomplete.
      if (tile.output->plain && (columns == kColumns || kMasksAreCheap)) {
        const int64_t* offsets = tile.offsets;
        return finish_plain(
            *tile.output, sums, kRows, tile.channel + j, [=](int r) HWY_ATTR { return offsets[r] + column; },
            columns - (kColumns - kLanes<T>));
      }
    }
    HWY_ALIGN std::byte spilled[sizeof(Held)];
    store(sums, spilled, kColumns * sizeof(T));
    tile.output->finish({spilled, kColumns, kRows, columns, tile.offsets, column, tile.channel + j});
  }

  static void run(const Tile& tile) {
    const std::byte* panel = tile.b;
    Prefetcher<kUnroll> next_a(tile.next_a), next_b(tile.next_b);
    for (int64_t j = 0; j < tile.columns; j += kColumns, panel += tile.panel_pitch) {
      prefetch_output(tile, j);
      Held sums;
      HONE_UNROLL for (auto& row : sums) { HONE_UNROLL for (auto& sum : row) sum = hn::Zero(Tag<T>()); }
      if (tile.a_places != nullptr) {
        add_listed(sums, tile, panel);
      } else {
        for (int64_t s = 0; s < tile.segment_count; ++s)
          add_segment(sums, tile, tile.segments[s], panel, next_a, next_b);
      }
      finish(sums, tile, j);
    }
  }
};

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

template <Arithmetic kMath, int kRows, int kWidth>
struct AlongTile {
  using T = Word<kMath>;
  using Held = Vec<T>[kRows][kWidth];
  static constexpr int kMostRows = most_rows(kWidth);

  static HWY_INLINE void add_vector(Held& sums, const Segment& segment, const std::byte* b, int64_t b_step, int64_t at,
                                    int64_t count) {
    const Tag<T> d;
    Vec<T> columns[kWidth];
    HONE_UNROLL for (int v = 0; v < kWidth; ++v) columns[v] = load_first(d, words<T>(b + v * b_step) + at, count);
    HONE_UNROLL for (int r = 0; r < kRows; ++r) {
      Vec<T> a = load_first(d, words<T>(segment.rows[r]) + at, count);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
      asm("" : "+v"(a.raw));  // One load, not one folded into each multiply-add.
#endif
      HONE_UNROLL for (int v = 0; v < kWidth; ++v) sums[r][v] = multiply_add<kMath>(a, columns[v], sums[r][v]);
    }
  }

  // Writes the totals of a row's vectors, and may write up to four.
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

  // Totals are finished many columns at a time.
  static constexpr int64_t kBatch = 48;
  using Totals = T[kRows][kBatch + 4];

  static HWY_NOINLINE void finish(Totals& totals, const Tile& tile, int64_t j, int64_t columns) {
    for (int r = 0; r < kRows && (tile.add_partial || tile.output == nullptr); ++r) {
      T* partial = reinterpret_cast<T*>(tile.partial + r * tile.partial_pitch) + j;
      for (int64_t v = 0; v < columns; ++v) partial[v] = totals[r][v] += tile.add_partial ? partial[v] : 0;
    }
    if (tile.output == nullptr) return;
    tile.output->finish({totals, kBatch + 4, kRows, columns, tile.offsets, tile.column + j, tile.channel + j});
  }

  static void run(const Tile& tile) {
    const std::byte* panel = tile.b;
    Prefetcher<kLanes<T>> next_b(tile.next_b);
    const int64_t b_step = tile.b_step;
    Totals totals;
    for (int64_t j = 0, held = 0; j < tile.columns; j += kWidth, panel += tile.panel_pitch) {
      Held sums;
      HONE_UNROLL for (auto& row : sums) { HONE_UNROLL for (auto& sum : row) sum = hn::Zero(Tag<T>()); }
      for (int64_t s = 0; s < tile.segment_count; ++s) {
        const Segment segment = tile.segments[s];
        const std::byte* b = panel + segment.first * sizeof(T);
        int64_t at = 0;
        for (; at + kLanes<T> <= segment.length; at += kLanes<T>) {
          next_b.advance();
          add_vector(sums, segment, b, b_step, at, kLanes<T>);
        }
        if (at < segment.length) add_vector(sums, segment, b, b_step, at, segment.length - at);
      }
      HONE_UNROLL for (int r = 0; r < kRows; ++r) add_lanes(sums[r], totals[r] + held);
      held += kWidth;
      if (held < kBatch && j + kWidth < tile.columns) continue;
      finish(totals, tile, j + kWidth - held, held);
      held = 0;
    }
  }
};

template <template <Arithmetic, int, int> class Kind, Arithmetic kMath, int kWidth, int... kRowsLessOne>
constexpr void add_tiles(TileSet& set, std::integer_sequence<int, kRowsLessOne...> /*rows*/) {
  set.most_rows[kWidth] = sizeof...(kRowsLessOne);
  set.run[kWidth] = {nullptr, &Kind<kMath, kRowsLessOne + 1, kWidth>::run...};
}

template <template <Arithmetic, int, int> class Kind, Arithmetic kMath>
const TileSet& tiles(int64_t unit) {
  return made_once([unit] {
    TileSet set{.lanes = kLanes<Word<kMath>>, .unit = unit};
    add_tiles<Kind, kMath, 1>(set, std::make_integer_sequence<int, Kind<kMath, 1, 1>::kMostRows>());
    add_tiles<Kind, kMath, 2>(set, std::make_integer_sequence<int, Kind<kMath, 1, 2>::kMostRows>());
    add_tiles<Kind, kMath, 3>(set, std::make_integer_sequence<int, Kind<kMath, 1, 3>::kMostRows>());
    add_tiles<Kind, kMath, 4>(set, std::make_integer_sequence<int, Kind<kMath, 1, 4>::kMostRows>());
    return set;
  });
}

template <Arithmetic kMath>
const TileSet& across_tiles() {
  return tiles<AcrossTile, kMath>(kLanes<Word<kMath>>);
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
