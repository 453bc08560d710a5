// The tiles of tile.h, for any arithmetic and shape.
#if defined(HONE_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_TILE_INL_H
#undef HONE_TILE_INL_H
#else
#define HONE_TILE_INL_H
#endif

#include <algorithm>
#include <utility>

#include "backends/cpu/simd/epilogue-inl.h"
#include "backends/cpu/simd/multiply_add-inl.h"
#include "backends/cpu/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

// The sums, a row of B and one word of A must all fit in registers.
constexpr int most_rows(int width) { return std::min(kMostTileRows, (kRegisters - 1 - width) / width); }

template <class T>
HWY_INLINE const T* words(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

template <class T>
HWY_INLINE Vec<T> broadcast(const std::byte* word) {
  T value;
  std::memcpy(&value, word, sizeof value);  // A word of narrower elements may be no better aligned than they are.
  return hn::Set(Tag<T>(), value);
}

template <Arithmetic kMath, int kRows, int kWidth>
struct AcrossTile {
  using T = Word<kMath>;
  using Held = Vec<T>[kRows][kWidth];
  static constexpr int64_t kColumns = kWidth * kLanes<T>;
  // Unrolling spares loop and prefetch instructions, which matters only to the tiles that do most of the work.
  static constexpr int kUnroll = kRows + 1 >= most_rows(kWidth) && kLanes<float> >= 8 ? 4 : 1;
  // Enough for two tiles between them to fetch a panel.
  static constexpr int kPrefetches = std::max<int>(1, kUnroll* kColumns * sizeof(T) / 128);

  static HWY_INLINE void add_word(Held& sums, const std::byte* const (&rows)[kRows], int64_t at, const std::byte* b) {
    Vec<T> columns[kWidth];
    HONE_UNROLL for (int v = 0; v < kWidth; ++v) columns[v] = hn::LoadU(Tag<T>(), words<T>(b) + v * kLanes<T>);
    HONE_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vec<T> a = broadcast<T>(rows[r] + at);
      HONE_UNROLL for (int v = 0; v < kWidth; ++v) sums[r][v] = multiply_add<kMath>(a, columns[v], sums[r][v]);
    }
  }

  static HWY_INLINE void add_segment(Held& sums, const Tile& tile, const Segment& segment, const std::byte* panel,
                                     const std::byte*& ahead) {
    const std::byte* rows[kRows];
    HONE_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = segment.rows[r];
    const std::byte* b = panel + segment.first * tile.b_step;
    const int64_t a_step = tile.a_step, b_step = tile.b_step, ahead_step = tile.lookahead.step * kUnroll / kPrefetches;
    int64_t at = 0, left = segment.length;
    const auto step = [&]() HWY_ATTR __attribute__((always_inline)) {
      add_word(sums, rows, at, b);
      at += a_step;
      b += b_step;
      asm("" : "+r"(at), "+r"(b));  // Keeps the compiler from giving each unrolled step pointers of its own.
    };
    for (; left >= kUnroll; left -= kUnroll) {
      HONE_UNROLL for (int i = 0; i < kPrefetches; ++i, ahead += ahead_step) __builtin_prefetch(ahead, 0, 2);
      HONE_UNROLL for (int i = 0; i < kUnroll; ++i) step();
    }
    if constexpr (kUnroll > 1) {
      _Pragma("GCC unroll 1") for (; left > 0; --left) step();
    }
  }

  static HWY_INLINE void store(const Held& sums, std::byte* to, int64_t pitch) {
    HONE_UNROLL for (int r = 0; r < kRows; ++r, to += pitch) {
      HONE_UNROLL for (int v = 0; v < kWidth; ++v)
          hn::StoreU(sums[r][v], Tag<T>(), reinterpret_cast<T*>(to) + v * kLanes<T>);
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
      if (tile.output->plain && columns == kColumns) {
        const int64_t* offsets = tile.offsets;
        return finish_plain(*tile.output, sums, kRows, tile.channel + j,
                            [=](int r) HWY_ATTR { return offsets[r] + column; });
      }
    }
    HWY_ALIGN std::byte spilled[sizeof(Held)];
    store(sums, spilled, kColumns * sizeof(T));
    tile.output->finish({spilled, kColumns, kRows, columns, tile.offsets, column, tile.channel + j});
  }

  static void run(const Tile& tile) {
    const std::byte* panel = tile.b;
    const std::byte* ahead = tile.lookahead.next;
    for (int64_t j = 0; j < tile.columns; j += kColumns, panel += tile.panel_pitch) {
      Held sums;
      HONE_UNROLL for (auto& row : sums) { HONE_UNROLL for (auto& sum : row) sum = hn::Zero(Tag<T>()); }
      for (int64_t s = 0; s < tile.segment_count; ++s) add_segment(sums, tile, tile.segments[s], panel, ahead);
      finish(sums, tile, j);
    }
  }
};

template <Arithmetic kMath, int kRows, int kWidth>
struct AlongTile {
  using T = Word<kMath>;
  using Held = Vec<T>[kRows][kWidth];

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

  static HWY_INLINE void finish(const Held& sums, const Tile& tile, int64_t j) {
    T totals[kRows][kWidth];
    HONE_UNROLL for (int r = 0; r < kRows; ++r) {
      HONE_UNROLL for (int v = 0; v < kWidth; ++v) totals[r][v] = hn::GetLane(hn::SumOfLanes(Tag<T>(), sums[r][v]));
    }
    for (int r = 0; r < kRows && (tile.add_partial || tile.output == nullptr); ++r) {
      T* partial = reinterpret_cast<T*>(tile.partial + r * tile.partial_pitch) + j;
      for (int v = 0; v < kWidth; ++v) partial[v] = totals[r][v] += tile.add_partial ? partial[v] : 0;
    }
    if (tile.output == nullptr) return;
    tile.output->finish({totals, kWidth, kRows, kWidth, tile.offsets, tile.column + j, tile.channel + j});
  }

  static void run(const Tile& tile) {
    const std::byte* panel = tile.b;
    const std::byte* ahead = tile.lookahead.next;
    const int64_t b_step = tile.b_step, ahead_step = tile.lookahead.step * kLanes<T>;
    for (int64_t j = 0; j < tile.columns; j += kWidth, panel += tile.panel_pitch) {
      Held sums;
      HONE_UNROLL for (auto& row : sums) { HONE_UNROLL for (auto& sum : row) sum = hn::Zero(Tag<T>()); }
      for (int64_t s = 0; s < tile.segment_count; ++s) {
        const Segment segment = tile.segments[s];
        const std::byte* b = panel + segment.first * sizeof(T);
        int64_t at = 0;
        for (; at + kLanes<T> <= segment.length; at += kLanes<T>, ahead += ahead_step) {
          __builtin_prefetch(ahead, 0, 2);
          add_vector(sums, segment, b, b_step, at, kLanes<T>);
        }
        if (at < segment.length) add_vector(sums, segment, b, b_step, at, segment.length - at);
      }
      finish(sums, tile, j);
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
  static const TileSet kSet = [unit] {
    TileSet set{.lanes = kLanes<Word<kMath>>, .unit = unit};
    add_tiles<Kind, kMath, 1>(set, std::make_integer_sequence<int, most_rows(1)>());
    add_tiles<Kind, kMath, 2>(set, std::make_integer_sequence<int, most_rows(2)>());
    add_tiles<Kind, kMath, 3>(set, std::make_integer_sequence<int, most_rows(3)>());
    add_tiles<Kind, kMath, 4>(set, std::make_integer_sequence<int, most_rows(4)>());
    return set;
  }();
  return kSet;
}

template <Arithmetic kMath>
const TileSet& across_tiles() {
  return tiles<AcrossTile, kMath>(kLanes<Word<kMath>>);
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
