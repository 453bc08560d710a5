// The loop of a BlockKernel that works element by element.
#if defined(HONE_BLOCKS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_BLOCKS_INL_H
#undef HONE_BLOCKS_INL_H
#else
#define HONE_BLOCKS_INL_H
#endif

#include <algorithm>
#include <utility>

#include "backends/cpu/microkernels/blocks.h"
#include "backends/cpu/microkernels/elements-inl.h"

#ifndef HONE_INLINE_LAMBDA
#define HONE_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))
#endif

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

// Calls store(compute(j, count), j, count) for vectors that cover `size` elements. The last overlaps the one before it,
// which spares masks, and is computed first, so that results may replace their operands.
template <class T, class Compute, class Store>
HWY_INLINE void cover_with_vectors(int64_t size, const Compute& compute, const Store& store) {
  const int64_t count = std::min(size, kLanes<T>), last = size - count;
  const Vec<T> tail = compute(last, count);
  for (int64_t j = 0; j < last; j += kLanes<T>) store(compute(j, kLanes<T>), j, kLanes<T>);
  store(tail, last, count);
}

template <class T, size_t... kIndex, class Formula>
HWY_INLINE void map_block(const BlockCall& call, std::index_sequence<kIndex...>, const Formula& formula) {
  const Tag<T> d;
  // An operand that does not vary is read from one vector again and again, so that a single loop serves all cases.
  HWY_ALIGN T repeated[sizeof...(kIndex)][kLanes<T>];
  const int64_t masks[]{(call.operands[kIndex].varies ? -1 : 0)...};
  for (int64_t r = 0; r < call.rows; ++r) {
    const auto row_of = [&](size_t index) HONE_INLINE_LAMBDA {
      const auto* row = reinterpret_cast<const T*>(call.operands[index].data + r * call.operands[index].pitch);
      if (masks[index] != 0) return row;
      hn::Store(hn::Set(d, *row), d, repeated[index]);
      return static_cast<const T*>(repeated[index]);
    };
    const T* const from[]{row_of(kIndex)...};
    T* const to = reinterpret_cast<T*>(call.to + r * call.to_pitch);
    cover_with_vectors<T>(
        call.columns,
        [&](int64_t j, int64_t count)
            HONE_INLINE_LAMBDA { return formula(load_first(d, from[kIndex] + (j & masks[kIndex]), count)...); },
        [&](Vec<T> v, int64_t j, int64_t count) HONE_INLINE_LAMBDA { store_first(v, d, to + j, count); });
  }
}

// The formula takes a vector of each operand.
template <class T, size_t kArity, class Formula>
HWY_INLINE void map_block(const BlockCall& call, const Formula& formula) {
  map_block<T>(call, std::make_index_sequence<kArity>(), formula);
}

// One lane at a time, by the C library.
template <class T>
HWY_NOINLINE Vec<T> each_lane(T (*function)(T), Vec<T> x) {
  T lanes[kLanes<T>];
  hn::StoreU(x, Tag<T>(), lanes);
  for (T& lane : lanes) lane = function(lane);
  return hn::LoadU(Tag<T>(), lanes);
}

// The greater of the two, or NaN if either is.
template <class T>
HWY_INLINE Vec<T> max_or_nan(Vec<T> so_far, Vec<T> x) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4) {
    // The instruction returns its second operand if either is NaN, and a mask's bits are a NaN.
    return hn::Or(hn::Max(x, so_far), hn::VecFromMask(Tag<T>(), hn::IsNaN(x)));
  } else {
    return hn::IfThenElse(hn::Or(hn::Gt(x, so_far), hn::IsNaN(x)), x, so_far);
  }
}

template <class T>
HWY_INLINE Vec<T> min_or_nan(Vec<T> so_far, Vec<T> x) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4) {
    return hn::Or(hn::Min(x, so_far), hn::VecFromMask(Tag<T>(), hn::IsNaN(x)));
  } else {
    return hn::IfThenElse(hn::Or(hn::Lt(x, so_far), hn::IsNaN(x)), x, so_far);
  }
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
