// The loop of a BlockKernel that works element by element.
#if defined(HONE_BLOCKS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_BLOCKS_INL_H
#undef HONE_BLOCKS_INL_H
#else
#define HONE_BLOCKS_INL_H
#endif

#include <algorithm>
#include <cmath>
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

// Networks run in f32, on newer instruction sets than these. Elsewhere some speed is given up for less code to compile.
template <class T>
constexpr bool kWorthUnrolling = sizeof(T) == 4 && HWY_TARGET != HWY_SCALAR&& HWY_TARGET != HWY_EMU128&& HWY_TARGET
                                                       != HWY_SSE4;

// How many vectors one round of a loop takes: many for a cheap formula, and one for a long one, to keep the code small.
enum class Unroll { none = 1, pairs = 2, quads = 4 };

// Bit i of kFixed promises that operand i does not vary, so that it can stay in a register. Any other that does not
// vary is read from the same few vectors again and again, so that a single loop serves all cases.
template <class T, Unroll kUnroll, unsigned kFixed, size_t... kIndex, class Formula>
HWY_INLINE void map_block(const BlockCall& call, std::index_sequence<kIndex...>, const Formula& formula) {
  const Tag<T> d;
  constexpr int64_t kStep = kLanes<T>, kVectors = kWorthUnrolling<T> ? int64_t(kUnroll) : 1, kRound = kVectors * kStep;
  HWY_ALIGN T repeated[sizeof...(kIndex)][kRound];
  const int64_t columns = call.columns, count = std::min(columns, kStep), last = columns - count;
  const int64_t in_rounds = kVectors == 1 ? 0 : (columns % kRound == 0 ? columns : last) / kRound * kRound;
  const int64_t masks[]{(call.operands[kIndex].varies ? -1 : 0)...};
  const int64_t pitches[]{call.operands[kIndex].pitch...};
  const std::byte* rows[]{call.operands[kIndex].data...};
  const auto repeats = [&](size_t index)
                           HONE_INLINE_LAMBDA { return (kFixed >> index & 1U) == 0 && masks[index] == 0; };
  const bool any_repeats = (repeats(kIndex) || ...);
  std::byte* to_row = call.to;
  for (int64_t left = call.rows; left > 0; --left, to_row += call.to_pitch, ((rows[kIndex] += pitches[kIndex]), ...)) {
    const T* from[]{reinterpret_cast<const T*>(rows[kIndex])...};
    if (any_repeats) {
      HONE_UNROLL for (size_t i = 0; i < sizeof...(kIndex); ++i) {
        if (!repeats(i)) continue;
        const Vec<T> value = hn::Set(d, *from[i]);
        HONE_UNROLL for (int64_t j = 0; j < kRound; j += kStep) hn::Store(value, d, repeated[i] + j);
        from[i] = repeated[i];
      }
    }
    const Vec<T> fixed[]{((kFixed >> kIndex & 1U) != 0 ? hn::Set(d, *from[kIndex]) : hn::Zero(d))...};
    const auto compute = [&](int64_t j, int64_t vector, int64_t lanes) HONE_INLINE_LAMBDA {
      return formula(((kFixed >> kIndex & 1U) != 0
                          ? fixed[kIndex]
                          : load_first(d, from[kIndex] + (j & masks[kIndex]) + vector * kStep, lanes))...);
    };
    T* const to = reinterpret_cast<T*>(to_row);
    // Whole rounds, and then single vectors as in cover_with_vectors().
    int64_t j = 0;
    for (; j < in_rounds; j += kRound) {
      Vec<T> results[kVectors];
      HONE_UNROLL for (int64_t v = 0; v < kVectors; ++v) results[v] = compute(j, v, kStep);
      HONE_UNROLL for (int64_t v = 0; v < kVectors; ++v) hn::StoreU(results[v], d, to + j + v * kStep);
    }
    if (j < columns) {
      const Vec<T> tail = compute(last, 0, count);
      for (; j < last; j += kStep) hn::StoreU(compute(j, 0, kStep), d, to + j);
      store_first(tail, d, to + last, count);
    }
  }
}

// The formula takes a vector of each operand. There is a second loop for calls in which the operands that have a bit in
// kOftenFixed do not vary.
template <class T, size_t kArity, Unroll kUnroll = Unroll::none, unsigned kOftenFixed = 0, class Formula>
HWY_INLINE void map_block(const BlockCall& call, const Formula& formula) {
  if constexpr (kOftenFixed != 0 && kWorthUnrolling<T>) {
    unsigned varying = 0;
    HONE_UNROLL for (size_t i = 0; i < kArity; ++i) varying |= (call.operands[i].varies ? 1U : 0U) << i;
    if ((varying & kOftenFixed) == 0) {
      return map_block<T, kUnroll, kOftenFixed>(call, std::make_index_sequence<kArity>(), formula);
    }
  }
  map_block<T, kUnroll, 0>(call, std::make_index_sequence<kArity>(), formula);
}

// One lane at a time, by the C library.
template <class T>
HWY_NOINLINE Vec<T> each_lane(T (*function)(T), Vec<T> x) {
  T lanes[kLanes<T>];
  hn::StoreU(x, Tag<T>(), lanes);
  for (T& lane : lanes) lane = function(lane);
  return hn::LoadU(Tag<T>(), lanes);
}

// Kahan's summation. `error` carries what rounding has lost, unless the sum is not finite.
template <class T>
HWY_INLINE void add_compensated(Vec<T>& sum, Vec<T>& error, Vec<T> term) {
  const Vec<T> before = sum, corrected = hn::Add(term, error);
  sum = hn::Add(before, corrected);
  const Vec<T> lost = hn::Sub(corrected, hn::Sub(sum, before));
  error = hn::IfThenElseZero(hn::Lt(hn::Abs(lost), hn::Set(Tag<T>(), T(HUGE_VAL))), lost);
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
