#include "backends/cpu/microkernels/movers.h"

#include <algorithm>

#include "base/integers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/movers.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

template <class T>
HWY_INLINE const T* source(const Move& move, int64_t row) {
  return reinterpret_cast<const T*>(static_cast<const std::byte*>(move.from) + row * move.from_pitch);
}

template <class T>
HWY_INLINE T* target(const Move& move, int64_t row) {
  return reinterpret_cast<T*>(static_cast<std::byte*>(move.to) + row * move.to_pitch);
}

// The rows of a large matrix lie pages apart, and hardware prefetchers do not cross pages.
constexpr int64_t kRowsAhead = 8, kFarPitch = 512;

// In pieces of kPiece bytes, the last of which may overlap the one before it.
template <int64_t kPiece>
HWY_INLINE void copy_rows(const Move& move) {
  if constexpr (kPiece > 1) {
    if (move.columns < kPiece) return copy_rows<kPiece / 2>(move);
  }
  const auto copy_piece = [](uint8_t* to, const uint8_t* from) HWY_ATTR {
    if constexpr (kPiece < 16) std::memcpy(to, from, kPiece);
    const hn::CappedTag<uint8_t, kPiece> d;
    if constexpr (kPiece >= 16) hn::StoreU(hn::LoadU(d, from), d, to);
  };
  const int64_t last = move.columns - kPiece;
  for (int64_t r = 0; r < move.rows; ++r) {
    const auto* from = source<uint8_t>(move, r);
    auto* to = target<uint8_t>(move, r);
    for (int64_t j = 0; move.from_pitch >= kFarPitch && j < move.columns; j += kCacheLine) {
      __builtin_prefetch(from + kRowsAhead * move.from_pitch + j);
    }
    for (int64_t j = 0; j < last; j += kPiece) copy_piece(to + j, from + j);
    copy_piece(to + last, from + last);
  }
}

void copy(const Move& given) {
  const Move move = given;
  if (move.columns > 0) copy_rows<(kLanes<uint8_t> >= 16 ? kLanes<uint8_t> : 8)>(move);
}

template <size_t kBytes>
HWY_INLINE void transpose_singly(const Move& move, Range rows, Range columns) {
  for (int64_t r = rows.begin; r < rows.end; ++r) {
    for (int64_t j = columns.begin; j < columns.end; ++j) {
      std::memcpy(target<char>(move, j) + r * kBytes, source<char>(move, r) + j * kBytes, kBytes);
    }
  }
}

#if HWY_TARGET != HWY_SCALAR
// Four columns at a time. Each 128-bit block of a vector takes four rows, so no shuffle has to cross blocks.
template <int kRows>
HWY_INLINE void transpose_rows(const Move& move, int64_t& r) {
  const hn::CappedTag<float, kRows> d;
  const hn::Repartition<double, decltype(d)> pairs;
  for (; r + kRows <= move.rows; r += kRows) {
    int64_t j = 0;
    for (; j + 4 <= move.columns; j += 4) {
      // Four steps consume one cache line of each of eight rows, so each step prefetches for two of the rows.
      const int64_t ahead = r + kRowsAhead + (j & 12) / 2;
      __builtin_prefetch(source<float>(move, ahead) + j);
      __builtin_prefetch(source<float>(move, ahead + 1) + j);
      hn::Vec<decltype(d)> v[4];
      HONE_UNROLL for (int i = 0; i < 4; ++i) {
        const auto block = hn::LoadU(hn::Full128<float>(), source<float>(move, r + i) + j);
        if constexpr (kRows == 4) {
          v[i] = block;
        } else {
          v[i] = hn::Combine(d, hn::LoadU(hn::Full128<float>(), source<float>(move, r + i + 4) + j), block);
        }
      }
      const auto low01 = hn::BitCast(pairs, hn::InterleaveLower(d, v[0], v[1]));
      const auto low23 = hn::BitCast(pairs, hn::InterleaveLower(d, v[2], v[3]));
      const auto high01 = hn::BitCast(pairs, hn::InterleaveUpper(d, v[0], v[1]));
      const auto high23 = hn::BitCast(pairs, hn::InterleaveUpper(d, v[2], v[3]));
      hn::StoreU(hn::BitCast(d, hn::InterleaveLower(pairs, low01, low23)), d, target<float>(move, j) + r);
      hn::StoreU(hn::BitCast(d, hn::InterleaveUpper(pairs, low01, low23)), d, target<float>(move, j + 1) + r);
      hn::StoreU(hn::BitCast(d, hn::InterleaveLower(pairs, high01, high23)), d, target<float>(move, j + 2) + r);
      hn::StoreU(hn::BitCast(d, hn::InterleaveUpper(pairs, high01, high23)), d, target<float>(move, j + 3) + r);
    }
    transpose_singly<4>(move, {r, r + kRows}, {j, move.columns});
  }
}
#endif

void transpose(const Move& given, int64_t element_bytes) {
  const Move move = given;
  if (element_bytes == 8) return transpose_singly<8>(move, {0, move.rows}, {0, move.columns});
  int64_t r = 0;
#if HWY_TARGET != HWY_SCALAR
  transpose_rows<std::min<int>(8, kLanes<float>)>(move, r);
  transpose_rows<4>(move, r);
#endif
  transpose_singly<4>(move, {r, move.rows}, {0, move.columns});
}

template <class T>
HWY_INLINE void convert_through(const Move move, Type from, Type to, double zero) {
  const Vec<T> zeros = hn::Set(Tag<T>(), T(zero));
  for (int64_t r = 0; r < move.rows; ++r) {
    const auto convert_vector = [&](int64_t j, int64_t count) HWY_ATTR __attribute__((always_inline)) {
      const Vec<T> v = load_as<T>(from, source<char>(move, r), j, count);
      store_as<T>(hn::Sub(v, zeros), to, target<char>(move, r), j, count);
    };
    int64_t j = 0;
    for (; j + kLanes<T> <= move.columns; j += kLanes<T>) convert_vector(j, kLanes<T>);
    if (j < move.columns) convert_vector(j, move.columns - j);
  }
}

// Whether it was this pair of types. With constant types, the loop has no tests left in it.
template <Type kFrom, Type kTo>
HWY_INLINE bool converted_as(const Move& move, Type from, Type to, double zero) {
  if (from != kFrom || to != kTo) return false;
  convert_through<float>(move, kFrom, kTo, zero);
  return true;
}

void convert(const Move& move, Type from, Type to, double zero) {
  if (converted_as<Type::f16, Type::f32>(move, from, to, zero) ||
      converted_as<Type::bf16, Type::f32>(move, from, to, zero) ||
      converted_as<Type::u8, Type::f32>(move, from, to, zero) ||
      converted_as<Type::f32, Type::f16>(move, from, to, zero) ||
      converted_as<Type::f32, Type::bf16>(move, from, to, zero))
    return;
  const auto wide = [](Type type) { return type == Type::f64 || type == Type::s32; };
  if (wide(from) || wide(to)) return convert_through<double>(move, from, to, zero);
  convert_through<float>(move, from, to, zero);
}

template <class T>
HWY_INLINE void add_as(const Move move) {
  const Tag<T> d;
  for (int64_t r = 0; r < move.rows; ++r) {
    for (int64_t j = 0; j < move.columns; j += kLanes<T>) {
      const int64_t count = std::min(kLanes<T>, move.columns - j);
      T* to = target<T>(move, r) + j;
      store_first(hn::Add(load_first(d, to, count), load_first(d, source<T>(move, r) + j, count)), d, to, count);
    }
  }
}

void add(const Move& move, Type type) {
  if (type == Type::f32) return add_as<float>(move);
  type == Type::f64 ? add_as<double>(move) : add_as<uint32_t>(move);
}

const Movers& all_movers() {
  static constexpr Movers kMovers{copy, transpose, convert, add};
  return kMovers;
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

const Movers& movers(Isa isa) { return HONE_FOR_ISA(isa, all_movers)(); }

}  // namespace hone::impl::cpu
#endif
