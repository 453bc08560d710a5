#include "backends/cpu/microkernels/rectangles.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/rectangles.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Rectangle with_axes_swapped(const Rectangle& m) {
  return {m.from, m.from_column, m.from_row, m.to, m.to_column, m.to_row, m.columns, m.rows};
}

template <class T>
HWY_INLINE const T* source_at(const Rectangle& m, int64_t row, int64_t column) {
  return reinterpret_cast<const T*>(m.from + row * m.from_row + column * m.from_column);
}

template <class T>
HWY_INLINE T* target_at(const Rectangle& m, int64_t row, int64_t column) {
  return reinterpret_cast<T*>(m.to + row * m.to_row + column * m.to_column);
}

template <class T>
void copy_singly(const Rectangle& given) {
  constexpr int64_t kShortLoop = 8;
  const Rectangle m = given.columns < std::min(kShortLoop, given.rows) ? with_axes_swapped(given) : given;
  for (int64_t r = 0; r < m.rows; ++r) {
    _Pragma("GCC unroll 4") for (int64_t j = 0; j < m.columns; ++j) {
      std::memcpy(target_at<T>(m, r, j), source_at<T>(m, r, j), sizeof(T));
    }
  }
}

// In pieces of kPiece bytes, the last of which may overlap the one before it.
template <int64_t kPiece>
HWY_INLINE void copy_in_pieces(const Rectangle& m, int64_t bytes) {
  if constexpr (kPiece > 1) {
    if (bytes < kPiece) return copy_in_pieces<kPiece / 2>(m, bytes);
  }
  const auto copy_piece = [](uint8_t* to, const uint8_t* from) HWY_ATTR {
    if constexpr (kPiece < 16) std::memcpy(to, from, kPiece);
    const hn::CappedTag<uint8_t, kPiece> d;
    if constexpr (kPiece >= 16) hn::StoreU(hn::LoadU(d, from), d, to);
  };
  for (int64_t r = 0; r < m.rows; ++r) {
    const auto* from = source_at<uint8_t>(m, r, 0);
    auto* to = target_at<uint8_t>(m, r, 0);
    for (int64_t j = 0; j < bytes - kPiece; j += kPiece) copy_piece(to + j, from + j);
    copy_piece(to + bytes - kPiece, from + bytes - kPiece);
  }
}

void copy_adjacent(const Rectangle m, int64_t bytes) {
  constexpr int64_t kWorthACall = 8 * kCacheLine;
  if (bytes < kWorthACall) return copy_in_pieces<(kLanes<uint8_t> >= 16 ? kLanes<uint8_t> : 8)>(m, bytes);
  for (int64_t r = 0; r < m.rows; ++r) std::memcpy(target_at<char>(m, r, 0), source_at<char>(m, r, 0), bytes);
}

#if HWY_TARGET != HWY_SCALAR
template <class T>
constexpr int64_t kSquare = 16 / sizeof(T);  // The side of a square that 128-bit vectors transpose.
template <class T, int kSquares = 1>
using SquareTag = hn::CappedTag<T, kSquares * kSquare<T>>;

template <class T>
void repeat_columns(const Rectangle m) {
  const SquareTag<T> d;
  for (int64_t r = 0; r < m.rows; ++r) {
    T element;
    std::memcpy(&element, source_at<T>(m, r, 0), sizeof(T));
    T* to = target_at<T>(m, r, 0);
    for (int64_t j = 0; j < m.columns; j += kSquare<T>) {
      hn::StoreU(hn::Set(d, element), d, to + std::min(j, m.columns - kSquare<T>));
    }
  }
}

// Each 128-bit block of the vectors holds a square of its own, so no shuffle has to cross blocks.
template <class T, int kSquares>
HWY_INLINE void transpose_squares(const Rectangle& m, int64_t row, int64_t column) {
  constexpr int kSide = kSquare<T>;
  const SquareTag<T, kSquares> d;
  hn::Vec<decltype(d)> v[kSide], zipped[kSide];
  HONE_UNROLL for (int i = 0; i < kSide; ++i) {
    const auto first = hn::LoadU(SquareTag<T>(), source_at<T>(m, 0, column + i) + row);
    if constexpr (kSquares == 1) {
      v[i] = first;
    } else {
      v[i] = hn::Combine(d, hn::LoadU(SquareTag<T>(), source_at<T>(m, 0, column + kSide + i) + row), first);
    }
  }
  HONE_UNROLL for (int round = 1; round < kSide; round *= 2) {
    HONE_UNROLL for (int64_t i = 0; i < kSide / 2; ++i) {
      zipped[2 * i] = hn::InterleaveLower(d, v[i], v[i + kSide / 2]);
      zipped[2 * i + 1] = hn::InterleaveUpper(d, v[i], v[i + kSide / 2]);
    }
    HONE_UNROLL for (int i = 0; i < kSide; ++i) v[i] = zipped[i];
  }
  HONE_UNROLL for (int i = 0; i < kSide; ++i) hn::StoreU(v[i], d, target_at<T>(m, row + i, 0) + column);
}

// Squares at the edges overlap their neighbours. A strip of columns fills whole cache lines of the target.
template <class T, int kSquares>
void transpose_strips(const Rectangle m) {
  constexpr int64_t kWidth = kSquares * kSquare<T>, kStrip = kCacheLine / sizeof(T);
  for (int64_t strip = 0; strip < m.columns; strip += kStrip) {
    const int64_t end = std::min(m.columns, strip + kStrip);
    for (int64_t r = 0; r < m.rows; r += kSquare<T>) {
      const int64_t row = std::min(r, m.rows - kSquare<T>);
      for (int64_t j = strip; j < end; j += kWidth) {
        transpose_squares<T, kSquares>(m, row, std::min(j, m.columns - kWidth));
      }
    }
  }
}

// The target is dense, and has two to four columns.
template <class T>
void interleave(const Rectangle m) {
  const SquareTag<T> d;
  for (int64_t r = 0; r < m.rows; r += kSquare<T>) {
    const int64_t row = std::min(r, m.rows - kSquare<T>);
    const auto plane = [&](int64_t column) HWY_ATTR { return hn::LoadU(d, source_at<T>(m, 0, column) + row); };
    T* to = target_at<T>(m, row, 0);
    if (m.columns == 2) hn::StoreInterleaved2(plane(0), plane(1), d, to);
    if (m.columns == 3) hn::StoreInterleaved3(plane(0), plane(1), plane(2), d, to);
    if (m.columns == 4) hn::StoreInterleaved4(plane(0), plane(1), plane(2), plane(3), d, to);
  }
}

// The source is dense, and has two to four rows.
template <class T>
void deinterleave(const Rectangle m) {
  const SquareTag<T> d;
  for (int64_t j = 0; j < m.columns; j += kSquare<T>) {
    const int64_t column = std::min(j, m.columns - kSquare<T>);
    const T* from = source_at<T>(m, 0, column);
    hn::Vec<decltype(d)> planes[4]{hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    if (m.rows == 2) hn::LoadInterleaved2(d, from, planes[0], planes[1]);
    if (m.rows == 3) hn::LoadInterleaved3(d, from, planes[0], planes[1], planes[2]);
    if (m.rows == 4) hn::LoadInterleaved4(d, from, planes[0], planes[1], planes[2], planes[3]);
    HONE_UNROLL for (int r = 0; r < 4; ++r) {
      if (r < m.rows) hn::StoreU(planes[r], d, target_at<T>(m, r, 0) + column);
    }
  }
}

// The source's columns and the target's rows have adjacent elements.
template <class T>
HWY_INLINE void copy_transposed(const Rectangle& m) {
  constexpr int64_t kSize = sizeof(T), kSide = kSquare<T>;
  constexpr int kSquares = kLanes < T >> kSide ? 2 : 1;
  if (m.rows >= kSide && m.columns >= kSquares * kSide) return transpose_strips<T, kSquares>(m);
  if constexpr (kSize >= 4) {
    if (m.rows >= kSide && m.columns >= kSide) return transpose_strips<T, 1>(m);
  }
  if constexpr (kSize <= 4) {
    if (m.rows >= kSide && m.columns <= 4 && m.to_row == m.columns * kSize) return interleave<T>(m);
    if (m.columns >= kSide && m.rows <= 4 && m.from_column == m.rows * kSize) return deinterleave<T>(m);
  }
  copy_singly<T>(m);
}
#endif

template <class T>
void copy_rectangle(const Rectangle& given) {
  constexpr int64_t kSize = sizeof(T);
  const bool swaps = given.rows > 1 && (given.columns == 1 || (given.to_column != kSize && given.to_row == kSize));
  const Rectangle m = swaps ? with_axes_swapped(given) : given;
  if (m.to_column != kSize) return copy_singly<T>(m);
  if (m.from_column == kSize) return copy_adjacent(m, m.columns * kSize);
#if HWY_TARGET != HWY_SCALAR
  if (m.from_column == 0 && m.columns >= kSquare<T>) return repeat_columns<T>(m);
  if (m.from_row == kSize && m.rows > 1) return copy_transposed<T>(m);
#endif
  copy_singly<T>(m);
}

RectangleCopy rectangle_copy_for(int64_t element_bytes) {
  if (element_bytes <= 2) return element_bytes == 1 ? copy_rectangle<uint8_t> : copy_rectangle<uint16_t>;
  return element_bytes == 4 ? copy_rectangle<uint32_t> : copy_rectangle<uint64_t>;
}

}  // namespace
}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

RectangleCopy rectangle_copy(Isa isa, int64_t element_bytes) {
  return HONE_FOR_ISA(isa, rectangle_copy_for)(element_bytes);
}

}  // namespace hone::impl::cpu
#endif
